# Each case: a schema, its options, and JSON texts that it accepts and rejects.
# `valid` lists rejected texts that a validator would pass: the options or the spelling bar them.

- id: spaced-by-default
  schema: {properties: {a: {type: array}, b: {}}}
  accept: ['{"a": [1, 2], "b": {}}', '{}', '[]']
  valid: ['{"a":[]}', '{"a": [1,2]}', '{ "b": 1}', ' {}']
- id: compact
  schema: {type: object}
  options: {whitespace: compact}
  accept: ['{"a":[1,2],"b":{"c":null}}']
  valid: ['{"a": 1}', '{"a":[1, 2]}']
- id: flexible-runs-are-bounded
  schema: {type: object}
  options: {whitespace: flexible}
  accept: ["\n{ \"a\"\t: [ ] ,\r\n  \"b\":[ 1 ,2 ] }\n", '{ }']
  reject: ['{"a": 1 2}', "{\f}"]
  valid: ['{                                                                 }']

- id: undeclared-keys-are-not-written
  schema: {properties: {a: {}}, required: [r]}
  accept: ['{"r": 1}', '{"a": 1, "r": 1}', '{"r": 1, "a": 1}']
  valid: ['{"r": 1, "z": 1}']
- id: closing-follows-the-algebra
  schema: {allOf: [{properties: {a: {}}}, {properties: {b: {}}}], anyOf: [{}, {properties: {c: {}}}]}
  accept: ['{"a": 1, "b": 2}', '{"a": 1, "b": 2, "c": 3}']
  valid: ['{"a": 1, "z": 2}']
- id: a-schema-that-speaks-of-other-keys-stays-open
  schema: {properties: {a: {type: integer}}, additionalProperties: true}
  accept: ['{"a": 1, "z": 2, "": 3, "aa": 4}']
  reject: ['{"a": 1, "a": "x"}', '{"\u0061": "x"}']
- id: patterns-open-only-their-keys
  schema: {properties: {a: {}}, patternProperties: {^x-: {type: integer}}}
  accept: ['{"a": 1, "x-b": 2, "x-a": 3}']
  reject: ['{"x-b": "2"}']
  valid: ['{"y": 1}']
- id: a-needed-key-counts-as-declared
  schema: {properties: {a: {}}, dependentRequired: {a: [b]}}
  accept: ['{}', '{"a": 1, "b": 2}']
  reject: ['{"a": 1}']
- id: a-branch-does-not-write-the-keys-of-its-rival
  schema:
    oneOf:
      - {properties: {a: {}}, required: [a]}
      - {properties: {b: {}, c: {type: string}}, required: [b]}
  accept: ['{"a": 1}', '{"b": 1, "c": "x"}']
  reject: ['{"a": 1, "b": 1}']
  valid: ['{"a": 1, "c": 1}']
- id: unless-they-are-declared-for-all-branches
  schema:
    allOf:
      - oneOf: [{required: [a]}, {properties: {c: {type: string}}, required: [b]}]
      - properties: {a: {}, b: {}, c: {}}
  accept: ['{"a": 1, "b": 1, "c": 1}']
  reject: ['{"a": 1, "b": 1}']
- id: no-key-twice
  schema: {type: object, minProperties: 2}
  accept: ['{"a": 1, "b": 1}', '{"b": {"b": 1}, "a": 1}']
  reject: ['{"a": 1, "a": 1}', '{"a": 1, "\u0061": 1}', '{"a": 1}']
- id: keys-from-a-list
  schema: {propertyNames: {enum: [a, b, c]}, properties: {b: {}}, minProperties: 3}
  accept: ['{"b": 1, "c": 1, "a": 1}']
  reject: ['{"b": 1, "c": 1}', '{"b": 1, "c": 1, "d": 1}', '{"b": 1, "c": 1, "c": 1}']
- id: required-keys-keep-their-order
  schema: {properties: {a: {}, b: {}}, required: [b, a]}
  accept: ['{"a": 1, "b": 1}']
  valid: ['{"b": 1, "a": 1}']
- id: declared-key-order
  schema: {properties: {a: {}, b: {}}}
  options: {key_order: declared}
  accept: ['{"a": 1, "b": 1}', '{"b": 1}']
  valid: ['{"b": 1, "a": 1}']
- id: a-key-that-one-case-requires-is-still-optional
  schema:
    properties: {a: {}, b: {}}
    required: [b]
    dependentSchemas: {a: {properties: {b: {type: integer}}}}
  accept: ['{"b": 1, "a": 1}', '{"a": 1, "b": 1}', '{"b": "x"}']
  reject: ['{"b": "x", "a": 1}']
- id: nested-empty-properties-are-free-form
  schema:
    $defs: {free: {type: object, properties: {}}}
    properties:
      own: {type: object, properties: {}, required: [r]}
      ref: {$ref: '#/$defs/free'}
      list: {items: {allOf: [{$ref: '#/$defs/free'}, {maxProperties: 1}]}}
      shut: {properties: {}, additionalProperties: false}
      joined: {allOf: [{$ref: '#/$defs/free'}, {properties: {a: {}}}]}
      patterned: {properties: {}, patternProperties: {^x: {}}}
  accept:
    - '{"own": {"r": 1, "z": {"y": 2}}, "ref": {"z": 1}, "list": [{"z": 1}, {}]}'
    - '{"shut": {}, "joined": {"a": 1}, "patterned": {"x1": 1}}'
  reject: ['{"shut": {"z": 1}}', '{"ref": []}', '{"list": [{"y": 1, "z": 1}]}']
  valid: ['{"joined": {"z": 1}}', '{"patterned": {"z": 1}}']
- id: empty-properties-at-the-root-take-no-key
  schema: {$ref: '#/$defs/none', $defs: {none: {type: object, properties: {}}}}
  accept: ['{}']
  valid: ['{"z": 1}']
- id: unless-the-root-needs-a-key
  schema: {type: object, properties: {}, minProperties: 1}
  accept: ['{"z": 1}']
  reject: ['{}']
- id: any-key-order
  schema: {properties: {a: {}, b: {}, c: {}}, required: [b]}
  options: {key_order: any}
  accept: ['{"c": 1, "b": 1, "a": 1}', '{"b": 1}']
  reject: ['{"c": 1, "a": 1}']
  valid: ['{"b": 1, "b": 1}']

- id: free-strings-take-every-escape
  schema: {type: string, maxLength: 1}
  accept: ['"\/"', '"\u00E9"', '"\uD83C\udf35"', '"\ud7ff"', '"\ue000"']
  reject: ['"\udf35\ud83c"', '"\x41"', '"\u00e9a"']
  valid: ['"\ud83c"', '"\udf35"']
- id: pattern-with-length
  schema: {pattern: ^(ab)+$, minLength: 3, maxLength: 5}
  accept: ['"abab"']
  reject: ['"ab"', '"ababa"', '"ababab"']
- id: patterns-see-unescaped-text
  schema: {pattern: '^["\\\n\x01]{2}$'}
  accept: ['"\"\\"', '"\n\u0001"']
  reject: ['"\""', '"nn"']
- id: a-long-repeat-beside-a-length
  schema: {pattern: '^[a-c]{2,900000}$', minLength: 1, maxLength: 3}
  accept: ['"ab"', '"abc"']
  reject: ['"a"', '"abca"', '"ad"']

- id: numbers-are-finite
  schema: {type: number}
  accept: ['-0.0', '1e-07', '1.5E+300', '9.9e307', '12e3', '5e-324']
  reject: ['1.', '.5', '01', '1e', '+1']
  valid: ['1e309', '99999999999e299', '2e308']
- id: a-strict-bound-holds-for-the-float-too
  schema: {exclusiveMinimum: 0.1, exclusiveMaximum: 3}
  accept: ['0.10000000000000002', '2.9999999999999996', '2.50']
  reject: ['0.1', '0.100', '3.0', '2.99999999999999999999', '0.10000000000000000001']
- id: a-large-bound-holds-for-the-float-too
  schema: {maximum: 9223372036854775807}
  accept: ['9223372036854775807', '9223372036854774000.5']
  reject: ['9223372036854775808', '9223372036854775807.0']
- id: multiples-are-decimal
  schema: {multipleOf: 0.01, minimum: 0}
  accept: ['0.07', '19.99', '3', '0.100']
  reject: ['0.075', '-0.01']
- id: large-steps
  schema: {anyOf: [{multipleOf: 86400}, {multipleOf: 999983, minimum: 1, maximum: 3000000}]}
  accept: ['0', '-172800', '31536000', '1999966']
  reject: ['86401', '43200', '3999932']
- id: int32
  schema: {type: integer, format: int32}
  accept: ['2147483647', '-2147483648']
  valid: ['2147483648', '-2147483649']
- id: true-is-not-one
  schema: {enum: [1, [0], {a: false}]}
  accept: ['1', '[0]', '{"a": false}']
  reject: ['true', '[false]', '{"a": 0}', '{}']
- id: listed-integers-are-written-as-integers
  schema: {enum: [1, 2, [3], {a: -4}]}
  accept: ['1', '2', '[3]', '{"a": -4}']
  valid: ['1.0', '2e0', '[3.0]', '{"a": -4.0}']
- id: listed-floats-may-be-written-as-floats
  schema:
    prefixItems:
      - {const: 1.0}
      - {type: number, enum: [1, 2]}
      - {enum: [1, 1.5]}
      - {oneOf: [{const: 1}, {const: 1.5}]}
      - {type: integer, const: 1.0}
  accept: ['[1.0, 1.0, 1.0, 1.0, 1]', '[1, 1, 1, 1, 1]']
  valid: ['[1, 1, 1, 1, 1.0]']

- id: unique-strings
  schema: {items: {type: string, maxLength: 2}, uniqueItems: true}
  accept: ['["a", "ab", "", "b"]']
  reject: ['["a", "b", "a"]', '["a", "\u0061"]', '["abc"]']
- id: unique-integers
  schema: {items: {type: integer}, uniqueItems: true}
  accept: ['[1, 10, -1, 0]']
  reject: ['[1, 10, 1]', '[0, -0]', '[1, 1.0]']
- id: unique-listed-values
  schema: {items: {enum: [1, 1.0, a, null]}, uniqueItems: true, contains: {const: a}}
  accept: ['[null, "a", 1]']
  reject: ['["a", 1, 1.0]', '[1]']
- id: one-item-is-unique
  schema: {maxItems: 1, uniqueItems: true}
  accept: ['[{"a": 1}]']
  reject: ['[1, 2]']

- id: overlapping-one-of
  schema: {oneOf: [{type: integer}, {minimum: 2}]}
  accept: ['1', '2.5', '"a"']
  reject: ['3', '3.0', '1.5', '3.00000000000000000001']
- id: doubtful-texts-are-on-neither-side-of-a-format
  schema: {type: string, anyOf: [{format: hostname}, {pattern: ^xn, not: {format: hostname}}]}
  accept: ['"example.org"', '"xn b"']
  valid: ['"xn--4gbwdl"']
- id: draft-4
  schema:
    $schema: http://json-schema.org/draft-04/schema#
    definitions: {n: {id: '#n', minimum: 1, exclusiveMinimum: true}}
    items: [{$ref: '#n', maximum: 2}]
    additionalItems: false
  accept: ['[3]', '[]']
  reject: ['[1]', '[3, 3]']
- id: later-keywords-hold-in-an-earlier-draft
  schema: {$schema: 'http://json-schema.org/draft-04/schema#', const: a}
  accept: ['"a"']
  valid: ['"b"']
- id: earlier-spellings-hold-where-no-draft-is-named
  schema:
    definitions: {n: {$id: '#n', type: integer}}
    items: [{$id: '#/items/0', $ref: '#/definitions/n'}, {$ref: '#n'}]
  oracle: false
  accept: ['[1, 2, "a"]']
  reject: ['["a"]', '[1, "a"]']
- id: nullable
  schema: {items: {type: string, nullable: true}}
  oracle: false
  accept: ['["a", null]']
  reject: ['[1]']
- id: annotations-and-unknown-names
  schema: {type: string, format: colour, x-max: 1, default: 3, contentEncoding: base64}
  accept: ['"any thing"']

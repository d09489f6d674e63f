"""Random schemas and values over so few keys, texts and numbers that they often meet."""

KEYS = ["a", "b", "ab", 'q"']
TEXTS = ["", "a", "b", "ab", "ba", "aab", "é\n", "🌵🌵", 'q"']
NUMBERS = [-10, -1.5, -1, 0, 0.25, 0.5, 1, 2, 2.5, 3, 6, 12, 100]
PATTERNS = ["^a", "b", "^[ab]{2}", "a.*b", "[^a]", "^(ab)+(?![\\s\\S])", "^[ab](?![\\s\\S])"]
TYPES = ["object", "array", "string", "number", "integer", "boolean", "null"]


def random_value(rng, depth=2):
    roll = rng.random()
    if depth and roll < 0.35:
        return {key: random_value(rng, depth - 1) for key in rng.sample(KEYS, rng.randint(0, 3))}
    if depth and roll < 0.55:
        return [random_value(rng, depth - 1) for _ in range(rng.randint(0, 3))]
    return rng.choice(rng.choice([TEXTS, NUMBERS, NUMBERS, [None, True, False]]))


def random_schema(rng, depth=3, focus=None):
    if rng.random() < 0.08:
        return rng.random() < 0.7
    focus = focus or rng.choice(["object", "object", "array", "string", "number"])

    def part():
        return {"$ref": "#"} if rng.random() < 0.06 else random_schema(rng, depth - 1)

    def same():
        return random_schema(rng, depth - 1, focus)

    def keys():
        return rng.sample(KEYS, rng.randint(1, 2))

    def count():
        return rng.randint(0, 3)

    makers = {
        "object": {"required": keys, "minProperties": count, "maxProperties": count},
        "array": {"minItems": count, "maxItems": count, "uniqueItems": lambda: rng.random() < 0.4},
        "string": {"minLength": count, "maxLength": count, "pattern": lambda: rng.choice(PATTERNS)},
        "number": {
            "multipleOf": lambda: rng.choice([0.25, 0.5, 1, 1.5, 2, 3]),
            **dict.fromkeys(
                ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"],
                lambda: rng.choice(NUMBERS),
            ),
        },
    }[focus]
    if rng.random() < 0.3:
        makers["enum"] = lambda: [random_value(rng, 1) for _ in range(rng.randint(1, 4))]
    if depth > 0:
        makers |= dict.fromkeys(["not", "if"], same)
        makers |= dict.fromkeys(["allOf", "anyOf", "oneOf"], lambda: [same(), same(), same()][1:])
    if depth > 0 and focus == "object":
        makers |= dict.fromkeys(["additionalProperties", "unevaluatedProperties"], part)
        makers |= {
            "patternProperties": lambda: {rng.choice(PATTERNS): part()},
            "propertyNames": lambda: random_schema(rng, depth - 1, "string"),
            "dependentRequired": lambda: {rng.choice(KEYS): keys()},
            "dependentSchemas": lambda: {rng.choice(KEYS): same()},
        }
    if depth > 0 and focus == "array":
        makers |= dict.fromkeys(["items", "contains", "unevaluatedItems"], part)
        makers["prefixItems"] = lambda: [part() for _ in keys()]

    schema = {name: makers[name]() for name in rng.sample(sorted(makers), rng.randint(1, 3))}
    if depth > 0 and focus == "object" and rng.random() < 0.5:
        schema["properties"] = {key: part() for key in keys()}
    if "if" in schema:
        schema |= {name: same() for name in ("then", "else") if rng.random() < 0.7}
    if "contains" in schema:
        schema |= {name: count() for name in ("minContains", "maxContains") if rng.random() < 0.4}
    if rng.random() < 0.5:
        schema["type"] = focus if rng.random() < 0.7 else rng.sample(TYPES, 2)
    return schema

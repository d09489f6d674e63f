# `type` is a built-in type, restricted by `facets`; it is tried as an element and as an attribute.
# `accept` and `refuse` hold values, which lxml escapes.
simple:
  - {type: string, accept: ["", "a < b && c ]]> d", " \t\r\n\"'", "é😀"]}
  - {type: string, facets: {length: 3}, accept: ["<&>", "é😀\r", "\t\n "], refuse: ["&&", "abcd", ""]}
  - {type: string, facets: {minLength: 2, maxLength: 1000000}, accept: [ab], refuse: [a]}
  - {type: normalizedString, facets: {maxLength: 3}, accept: [" a "], refuse: [abcd]}
  - {type: token, facets: {minLength: 3, maxLength: 4}, accept: [a b], refuse: ["a  ", " ab"]}
  - {type: string, facets: {whiteSpace: collapse, pattern: "[ a]{3}"}, accept: [a a], refuse: ["aa "]}
  - {type: string, facets: {enumeration: ["", "R&D", " x ", "a\"b\n"]}, accept: ["", "R&D", " x ", "a\"b\n"], refuse: [x]}
  - {type: token, facets: {enumeration: [" a  b ", long one, c], maxLength: 3, pattern: "[^c]*"}, accept: [a b], refuse: [long one, c]}
  - {type: string, facets: {pattern: ["^a$", "b+"]}, accept: ["^a$", bb], refuse: [a, abb]}
  - {type: string, facets: {pattern: "[a-z-[aeiou]]{2}\\d"}, accept: [bc1, "bc٣"], refuse: [ab1]}
  - {type: string, facets: {pattern: "\\w\\W\\s\\S\\D."}, accept: ["+_ éx\t"], refuse: ["_+ éxx", "+_ éx\n"]}
  - {type: string, facets: {pattern: "\\p{Lu}\\P{Lu}\\i\\I\\c\\C\\p{IsBasicLatin}"}, accept: ["Éa_1- ~"], refuse: ["aa_1- ~"]}
  - {type: string, facets: {pattern: "[+-]?[\\^\\]\\-]|(x|)y"}, accept: ["-^", "]", "y"], refuse: [x]}
  - {type: string, facets: {pattern: "(a&)+", maxLength: 5}, accept: ["a&a&"], refuse: ["a&a&a&"]}
  - {type: language, accept: [en-GB], refuse: [en_GB]}
  - {type: Name, accept: ["a:b", "Größe"], refuse: [1a]}
  - {type: NCName, accept: [a.b-1], refuse: ["a:b"]}
  - {type: NMTOKEN, facets: {maxLength: 2}, accept: [1a], refuse: [a b, abc]}
  - {type: anyURI, accept: ["https://example.org:80/a?b=1&c=2", "../a", ""]}
  - {type: boolean, accept: ["true", "0"], refuse: ["True", ""]}
  - {type: hexBinary, facets: {length: 2}, accept: [0aFF], refuse: [0a]}
  - {type: base64Binary, accept: ["", "QQ==", "QUI=", QUJD], refuse: ["QR==", Q]}
  - {type: date, accept: ["2024-02-29", "2024-01-01+14:00"], refuse: ["2023-02-29", "2024-01-01+14:01"]}
  - {type: time, accept: ["23:59:59.5Z", "00:00:00"], refuse: ["23:59:60", "12:00:00z"]}
  - {type: dateTime, accept: ["2024-12-31T08:00:00-05:00"], refuse: ["2024-12-31t08:00:00"]}
  - {type: duration, accept: [P1Y2D, -PT1H0.5S], refuse: [P, P1DT, P1W]}
  - {type: gYear, accept: ["0001"], refuse: ["0000"]}
  - {type: gYearMonth, accept: [2024-12], refuse: [2024-13]}
  - {type: gMonth, accept: [--12], refuse: [--13]}
  - {type: gDay, accept: ["---31"], refuse: ["---32"]}
  - {type: gMonthDay, accept: [--02-29], refuse: [--02-30]}
  - {type: integer, accept: ["0", "-12"], refuse: ["1.0", ""]}
  - {type: byte, accept: ["-128", "127"], refuse: ["-129", "128"]}
  - {type: unsignedLong, accept: ["18446744073709551615"], refuse: ["18446744073709551616", "-1"]}
  - {type: negativeInteger, facets: {totalDigits: 2}, accept: ["-99"], refuse: ["0", "-100"]}
  - {type: int, facets: {minExclusive: -3, maxExclusive: -1}, accept: ["-2"], refuse: ["-3", "-1", "2"]}
  - {type: int, facets: {pattern: "\\d{3}", maxInclusive: 120}, accept: ["007", "120"], refuse: ["7", "121"]}
  - {type: unsignedByte, facets: {pattern: ".{3}"}, accept: ["007"], refuse: ["256"]}
  - {type: int, facets: {enumeration: ["01", "-2", "30"], maxInclusive: 9}, accept: ["01", "-2"], refuse: ["30"]}
  - {type: decimal, accept: ["-0.5", "10"], refuse: ["1e3"]}
  - {type: decimal, facets: {totalDigits: 3, fractionDigits: 2}, accept: ["999", "0.05", "-99.9"], refuse: ["1000", "0.005", "10.01"]}
  - {type: decimal, facets: {minExclusive: 0, maxInclusive: 2.5}, accept: ["0.001", "2.50"], refuse: ["0.0", "2.51"]}
  - {type: decimal, facets: {minInclusive: "0.0000001", maxInclusive: "0.0000001"}, accept: ["0.0000001"], refuse: ["1e-07"]}
  - {type: decimal, facets: {totalDigits: 2, pattern: "[0-9]+\\.[0-9]{2}"}, accept: ["12.00", "1.50"], refuse: ["100.00", "1.55"]}
  - {type: double, accept: ["1.5e-7", "-3"], refuse: ["1,5"]}
  - {type: double, facets: {minExclusive: 0, maxExclusive: "1e2"}, accept: ["99.99", "3e-5"], refuse: ["0", "100", "3e5", "0e-5"]}
  - {type: float, facets: {minExclusive: 1, maxExclusive: 1.000001}, accept: ["1.0000005"], refuse: ["1.00000001"]}

# `schema` is what stands inside <xs:schema>, and `top` holds its further attributes.
complex:
  occurs:
    schema: |
      <xs:element name="r"><xs:complexType><xs:sequence>
        <xs:element name="a" type="xs:boolean" minOccurs="2" maxOccurs="3"/>
        <xs:element name="never" minOccurs="0" maxOccurs="0"/>
        <xs:choice minOccurs="0" maxOccurs="unbounded">
          <xs:element name="ab"><xs:complexType/></xs:element>
          <xs:sequence><xs:element name="c" fixed="x&amp;y"/><xs:element name="d" minOccurs="0"/></xs:sequence>
        </xs:choice>
      </xs:sequence></xs:complexType></xs:element>
    accept: ["<r><a>1</a><a>0</a></r>", "<r><a>1</a><a>0</a><ab/><c>x&amp;y</c><d/><ab></ab></r>"]
    refuse: ["<r/>", "<r><a>1</a></r>", "<r><a>1</a><a>1</a><d/></r>"]
  counted:
    schema: |
      <xs:element name="r"><xs:complexType><xs:sequence>
        <xs:sequence minOccurs="9" maxOccurs="10">
          <xs:element name="a" type="E"/><xs:element name="b" type="E" minOccurs="0"/>
        </xs:sequence>
        <xs:element name="c" type="E" minOccurs="0" maxOccurs="1000000"/>
        <xs:sequence maxOccurs="9"><xs:element name="d" type="E" minOccurs="0"/></xs:sequence>
      </xs:sequence></xs:complexType></xs:element>
      <xs:complexType name="E"/>
    accept: ["<r><a/><a/><a/><b/><a/><a/><a/><a/><a/><a/><b/><c/><d/></r>"]
    refuse: ["<r><a/><a/><a/><b/><a/><a/><a/><a/><a/></r>", "<r><a/><a/><a/><a/><a/><a/><a/><a/><a/><a/><a/></r>"]
  recursion:
    schema: |
      <xs:element name="title" type="xs:NCName"/>
      <xs:element name="part" type="Part"/>
      <xs:complexType name="Part"><xs:sequence>
        <xs:element ref="title"/><xs:element ref="part" minOccurs="0" maxOccurs="2"/>
      </xs:sequence></xs:complexType>
    accept: ["<part><title>a</title><part><title>b</title></part></part>"]
    refuse: ["<part><title>a</title><part/></part>"]
  attributes:
    schema: |
      <xs:attribute name="unit" type="xs:token" fixed=" k  g "/>
      <xs:attributeGroup name="G"><xs:attribute name="id" type="xs:byte" use="required"/></xs:attributeGroup>
      <xs:complexType name="Mass"><xs:simpleContent><xs:extension base="xs:decimal">
        <xs:attributeGroup ref="G"/><xs:attribute ref="unit"/><xs:attribute name="note"/>
      </xs:extension></xs:simpleContent></xs:complexType>
      <xs:element name="m"><xs:complexType><xs:simpleContent><xs:restriction base="Mass">
        <xs:maxInclusive value="5"/><xs:attribute name="note" use="prohibited"/>
      </xs:restriction></xs:simpleContent></xs:complexType></xs:element>
    accept: ['<m id="1">4.5</m>', '<m id="1" unit=" k  g ">5</m>']
    refuse: ["<m>1</m>", '<m id="1">6</m>', '<m id="1" unit="g">1</m>', '<m id="1" note="">1</m>', '<m id="1"/>']
  derivation:
    schema: |
      <xs:annotation><xs:documentation>Any <b>markup</b>.</xs:documentation></xs:annotation>
      <xs:group name="G"><xs:choice><xs:element name="a" type="Small"/><xs:element name="b" type="All"/></xs:choice></xs:group>
      <xs:simpleType name="Word"><xs:restriction base="xs:string"><xs:pattern value="[ab]+"/></xs:restriction></xs:simpleType>
      <xs:simpleType name="Small"><xs:restriction base="Word"><xs:pattern value="[bc]{2}"/></xs:restriction></xs:simpleType>
      <xs:complexType name="All"><xs:all><xs:element name="x" minOccurs="0"/><xs:element name="y"/></xs:all></xs:complexType>
      <xs:complexType name="Base" abstract="true"><xs:group ref="G" maxOccurs="2"/><xs:attribute name="p" use="required"/></xs:complexType>
      <xs:element name="r"><xs:complexType><xs:complexContent><xs:extension base="Base">
        <xs:sequence><xs:element name="z" nillable="true" type="xs:int" default="3"/></xs:sequence><xs:attribute name="q"/>
      </xs:extension></xs:complexContent></xs:complexType></xs:element>
    accept: ['<r p="" q="1"><a>bb</a><b><y/></b><z>1</z></r>']
    refuse: ['<r p=""><a>ab</a><z>1</z></r>', '<r p=""><z>1</z></r>', "<r><a>bb</a><z>1</z></r>"]
  idle:
    schema: |
      <xs:complexType name="Base"><xs:attribute name="p" fixed="" use="required"/></xs:complexType>
      <xs:element name="r"><xs:complexType><xs:complexContent><xs:extension base="Base">
        <xs:choice>
          <xs:element name="a" minOccurs="0" maxOccurs="0"/>
          <xs:element name="b" type="xs:token" fixed=" x  y " maxOccurs="99999999"/>
          <xs:element name="c" type="xs:int" fixed="01"/>
        </xs:choice>
        <xs:attribute name="p" use="prohibited"/>
      </xs:extension></xs:complexContent></xs:complexType></xs:element>
    accept: ['<r p=""><c>01</c></r>']
    refuse: ["<r><c>01</c></r>"]
  mixed:
    schema: |
      <xs:element name="p"><xs:complexType mixed="true"><xs:sequence>
        <xs:element name="b" type="xs:int" minOccurs="0" maxOccurs="20"/>
      </xs:sequence></xs:complexType></xs:element>
    accept: ["<p/>", "<p>x <b>1</b> &amp; <b>2</b>.</p>"]
    refuse: ["<p><b>x</b></p>"]
  union:
    schema: |
      <xs:simpleType name="Word"><xs:restriction base="xs:string"><xs:enumeration value="a&amp;b"/><xs:enumeration value=""/></xs:restriction></xs:simpleType>
      <xs:simpleType name="U"><xs:union memberTypes=" xs:positiveInteger Word ">
        <xs:simpleType><xs:restriction base="xs:NCName"><xs:length value="2"/></xs:restriction></xs:simpleType>
      </xs:union></xs:simpleType>
      <xs:simpleType name="Outer"><xs:union memberTypes="U xs:boolean"/></xs:simpleType>
      <xs:simpleType name="Short"><xs:restriction base="Outer"><xs:pattern value=".{0,4}"/></xs:restriction></xs:simpleType>
      <xs:simpleType name="Few"><xs:restriction base="U"><xs:enumeration value="7"/><xs:enumeration value="up"/></xs:restriction></xs:simpleType>
      <xs:element name="r"><xs:complexType><xs:simpleContent><xs:extension base="Short">
        <xs:attribute name="f" type="Few"/>
      </xs:extension></xs:simpleContent></xs:complexType></xs:element>
    accept: ["<r/>", "<r>12</r>", "<r>a&amp;b</r>", '<r f="7">xy</r>', '<r f="up">true</r>']
    refuse: ["<r>-1</r>", "<r>xyz</r>", "<r>false</r>", "<r>12345</r>", '<r f="8"/>']
  skipped wildcard:
    schema: |
      <xs:element name="r"><xs:complexType><xs:sequence>
        <xs:element name="a" type="xs:int"/><xs:any processContents="skip" minOccurs="0" maxOccurs="2"/>
      </xs:sequence></xs:complexType></xs:element>
    accept: ["<r><a>1</a></r>", '<r><a>1</a><a k="&lt;" l="">x<r>y</r></a><Other xmlns="urn:b"/></r>']
    refuse: ["<r><b/></r>", "<r><a>1</a><b/><b/><b/></r>"]
  lax and strict wildcards:
    top: targetNamespace="urn:a" elementFormDefault="qualified"
    schema: |
      <xs:element name="n" type="xs:int"/>
      <xs:element name="r"><xs:complexType><xs:sequence>
        <xs:any/><xs:any processContents="lax" namespace="##targetNamespace ##local"/>
        <xs:any processContents="lax" namespace="##other" minOccurs="0"/>
      </xs:sequence></xs:complexType></xs:element>
    accept: ['<r xmlns="urn:a"><n>1</n><n>2</n></r>', '<r xmlns="urn:a"><n>1</n><b xmlns=""/><c xmlns="http://b.org/c"/></r>']
    refuse: ['<r xmlns="urn:a"><b/><b/></r>', '<r xmlns="urn:a"><n>1</n><n/></r>', '<r xmlns="urn:a"><n>1</n><b xmlns="urn:b"/></r>', '<r xmlns="urn:a"><n>1</n><b/><c xmlns="urn:a"/></r>', '<r xmlns="urn:a"><n>1</n><b/><c/></r>']
  attribute wildcards:
    schema: |
      <xs:attribute name="g" type="xs:int"/>
      <xs:attributeGroup name="G"><xs:anyAttribute namespace="##other" processContents="skip"/></xs:attributeGroup>
      <xs:complexType name="Closed"><xs:attributeGroup ref="G"/><xs:anyAttribute processContents="skip"/></xs:complexType>
      <xs:complexType name="Open"><xs:attribute name="k" type="xs:int"/><xs:anyAttribute processContents="lax"/></xs:complexType>
      <xs:element name="r"><xs:complexType><xs:complexContent><xs:extension base="Open">
        <xs:sequence><xs:element name="c" type="Closed" minOccurs="0"/></xs:sequence>
      </xs:extension></xs:complexContent></xs:complexType></xs:element>
    accept: ['<r k="1" kind="x" b=""><c/></r>']
    refuse: ['<r k="x"/>', '<r g="x"/>', '<r><c b=""/></r>']
  qualified:
    top: targetNamespace="urn:a" xmlns="urn:a" elementFormDefault="qualified"
    schema: |
      <xs:element name="r" type="T"/>
      <xs:complexType name="T"><xs:sequence><xs:element name="a" type="xs:int"/></xs:sequence></xs:complexType>
    accept: ['<r xmlns="urn:a"><a>1</a></r>']
    refuse: ["<r><a>1</a></r>"]
  unqualified:
    top: targetNamespace="urn:a" xmlns:n="urn:a"
    schema: |
      <xs:element name="r" type="n:T"/>
      <xs:complexType name="T">
        <xs:choice minOccurs="0"><xs:element name="a" type="n:T"/><xs:element ref="n:r"/></xs:choice>
        <xs:attribute name="k" type="xs:boolean" form="qualified"/>
      </xs:complexType>
    accept: ['<r xmlns="urn:a" xmlns:t="urn:a"><a xmlns="" t:k="1"><a><r xmlns="urn:a"/></a></a></r>']
    refuse: ['<r xmlns="urn:a" xmlns:t="urn:a"><a/></r>']

# Each is a schema's second line, with what its error says.
refusals:
  '<xs:include schemaLocation="other.xsd"/>': <include> is not supported
  '<xs:import namespace="urn:b" schemaLocation="other.xsd"/>': no other file is ever read
  '<xs:element name="a"><xs:complexType><xs:sequence><xs:any namespace="##other"/></xs:sequence></xs:complexType></xs:element>': none fits
  '<xs:element name="a"><xs:unique name="u"/></xs:element>': <unique>
  '<xs:simpleType name="L"><xs:list itemType="xs:int"/></xs:simpleType>': <list>
  '<xs:elemnt name="a"/>': check its spelling
  '<xs:element name="a" abstract="true"/>': substitution groups
  '<xs:element name="a" type="xs:ID"/>': xs:ID is not supported
  '<xs:element name="a" type="Nope"/>': Nope
  '<xs:element name="a" maxOcurs="2"/>': maxOcurs
  '<xs:element name="a" type="xs:int" fixed="x"/>': not a valid value
  '<xs:element name="a"></xs:schema>': not well-formed
  '<xs:element name="a" type="T"/><xs:complexType name="T" abstract="true"/>': abstract
  '<xs:element name="a"><xs:complexType><xs:sequence><xs:element ref="a"/></xs:sequence></xs:complexType></xs:element>': matches nothing
  '<xs:group name="g"><xs:sequence><xs:group ref="g"/></xs:sequence></xs:group><xs:complexType name="T"><xs:group ref="g"/></xs:complexType>': Circular
  '<xs:element name="a"><xs:simpleType><xs:restriction base="xs:date"><xs:minInclusive value="2020-01-01"/></xs:restriction></xs:simpleType></xs:element>': minInclusive is not supported
  '<xs:element name="a"><xs:simpleType><xs:restriction base="xs:double"><xs:maxInclusive value="INF"/></xs:restriction></xs:simpleType></xs:element>': finite number
  '<xs:element name="a"><xs:simpleType><xs:restriction base="xs:string"><xs:pattern value="a\p{IsGreek}"/></xs:restriction></xs:simpleType></xs:element>': pattern column 2

"""The built-in workloads of `edge-decode bench`: tool calls, voice intents and extraction.

The tool calls and intents are those of a home assistant, written and labelled by a model. The
extraction tasks are made-up orders in prose, whose JSON has about 150 tokens.
"""

import json
from random import Random

from edge_decode.tools.bench.tasks import (
    Json,
    Task,
    close_schema,
    expect_exactly,
    make_intent_task,
    make_object_schema,
    make_tool_task,
)

_INTENTS = {
    "PlayMusic": ("artist", "room"),
    "CallContact": ("name",),
    "GetWeather": ("city", "day"),
    "AddToShoppingList": ("item",),
}
_COMMANDS = (
    ("Play Nina Simone in the kitchen", "PlayMusic", "Nina Simone", "kitchen"),
    ("Call the dentist", "CallContact", "dentist"),
    ("What is the weather in Oslo on Friday?", "GetWeather", "Oslo", "Friday"),
    ("Put olive oil on my shopping list", "AddToShoppingList", "olive oil"),
    ("Phone grandma", "CallContact", "grandma"),
    ("Will it rain in Lisbon tomorrow?", "GetWeather", "Lisbon", "tomorrow"),
    ("Add batteries to the shopping list", "AddToShoppingList", "batteries"),
    ("I want to hear some Miles Davis", "PlayMusic", "Miles Davis"),
    ("How cold is it in Calgary?", "GetWeather", "Calgary"),
    ("We need to buy coffee", "AddToShoppingList", "coffee"),
    ("Put on Bach in the study", "PlayMusic", "Bach", "study"),
    ("Give the plumber a call", "CallContact", "plumber"),
)
"""Each entry is a text, its intent, and the values of that intent's first slots."""

_FIRMS = ("Harbour Marine", "Northgate Dairy", "Elm Street Garage", "Bluefield Farms", "Orbit Labs")
_STREETS = ("Mill Lane", "Station Road", "Quarry Hill", "Canal Street", "Orchard Way")
_CITIES = ("Leeds", "Rotterdam", "Gdansk", "Porto", "Turin", "Aarhus")
_PRODUCTS = (
    *("steel hinges", "copper pipes", "air filters", "safety gloves", "pressure valves"),
    *("drive belts", "ball bearings", "cable ties", "rubber seals", "torque wrenches"),
)
_NOTES = (
    "Leave the boxes at the rear gate",
    "Call the site office an hour ahead",
    "The loading bay closes at noon",
    "Send the invoice with the goods",
)

_STRING, _INTEGER = {"type": "string"}, {"type": "integer"}
_ITEM_SCHEMA = make_object_schema(product=_STRING, quantity=_INTEGER, price={"type": "number"})
_ORDER_SCHEMA = make_object_schema(
    order_number=_INTEGER,
    customer=_STRING,
    street=_STRING,
    city=_STRING,
    delivery_date=_STRING,
    items={"type": "array", "items": _ITEM_SCHEMA, "minItems": 1, "maxItems": 6},
    note=_STRING,
)
_ORDER_SYSTEM = (
    f"Write out the user's order in JSON that follows this schema:\n{json.dumps(_ORDER_SCHEMA)}"
)


def build_workloads() -> dict[str, list[Task]]:
    intents = [
        make_intent_task(
            _INTENTS, text, dict(zip(("intent", *_INTENTS[right[0]]), right, strict=False))
        )
        for text, *right in _COMMANDS
    ]
    return {
        "tool calls": _make_tool_tasks(),
        "intents": intents,
        "extraction": make_extraction_tasks(6),
    }


def _make_tool_tasks() -> list[Task]:
    timer = _define_tool(
        "set_timer",
        "Start a countdown.",
        minutes={"type": "integer", "description": "How long it runs."},
        label={"type": "string", "description": "What it is for."},
    )
    light = _define_tool(
        "set_light",
        "Dim or brighten the light in a room.",
        room={"type": "string", "description": "The room that the light is in."},
        percent={"type": "integer", "minimum": 0, "maximum": 100, "description": "Brightness."},
    )
    heat = _define_tool(
        "set_thermostat",
        "Heat or cool a room to a temperature.",
        room={"type": "string", "description": "The room to heat or cool."},
        degrees={"type": "number", "description": "The temperature to reach."},
        unit={"type": "string", "enum": ["celsius", "fahrenheit"]},
    )
    route = _define_tool(
        "plan_route",
        "Find the way between two places.",
        origin={"type": "string", "description": "Where the journey starts."},
        destination={"type": "string", "description": "Where it ends."},
        transport={"type": "string", "enum": ["car", "train", "bicycle"]},
    )
    return [
        _make_call(timer, "Set a timer of 12 minutes for pasta", 12, "pasta"),
        _make_call(timer, "Start a laundry timer, 45 minutes", 45, "laundry"),
        _make_call(timer, "Count down 3 minutes for tea", 3, "tea"),
        _make_call(timer, "I need a 20 minute timer for rice", 20, "rice"),
        _make_call(light, "Dim the bedroom light to 30 percent", "bedroom", 30),
        _make_call(light, "Set the hallway to 75 percent brightness", "hallway", 75),
        _make_call(light, "Kitchen light at 100 percent, please", "kitchen", 100),
        _make_call(light, "Turn the office lamp down to 10 percent", "office", 10),
        _make_call(heat, "Heat the bathroom to 23 degrees celsius", "bathroom", 23, "celsius"),
        _make_call(heat, "Cool the attic to 68 fahrenheit", "attic", 68, "fahrenheit"),
        _make_call(heat, "Keep the nursery at 20.5 celsius", "nursery", 20.5, "celsius"),
        _make_call(heat, "Make it 55 degrees fahrenheit in the garage", "garage", 55, "fahrenheit"),
        _make_call(route, "How do I get from Ghent to Lille by train?", "Ghent", "Lille", "train"),
        _make_call(route, "Plan a bicycle ride from Delft to Leiden", "Delft", "Leiden", "bicycle"),
        _make_call(route, "Take me by car to Denver from Boulder", "Boulder", "Denver", "car"),
        _make_call(route, "Find a train from Kyoto to Nagoya", "Kyoto", "Nagoya", "train"),
    ]


def _define_tool(name: str, description: str, **properties: Json) -> Json:
    return {
        "name": name,
        "description": description,
        "parameters": make_object_schema(**properties),
    }


def _make_call(tool: Json, text: str, *values: object) -> Task:
    arguments = dict(zip(tool["parameters"]["properties"], values, strict=True))
    return make_tool_task(tool, text, expect_exactly(arguments))


def make_extraction_tasks(count: int) -> list[Task]:
    """Returns the same tasks on every call. A longer list starts with a shorter one."""
    return [_make_order_task(_make_order(Random(seed))) for seed in range(count)]


def _make_order(random: Random) -> Json:
    return {
        "order_number": random.randrange(10_000, 100_000),
        "customer": random.choice(_FIRMS),
        "street": f"{random.randint(1, 99)} {random.choice(_STREETS)}",
        "city": random.choice(_CITIES),
        "delivery_date": f"2027-{random.randint(1, 12):02}-{random.randint(1, 28):02}",
        "items": [
            {
                "product": name,
                "quantity": random.randint(2, 60),
                "price": random.randint(9, 999) / 10,
            }
            for name in random.sample(_PRODUCTS, 3)
        ],
        "note": random.choice(_NOTES),
    }


def _make_order_task(order: Json) -> Task:
    items = [f"{i['quantity']} {i['product']} at {i['price']} each" for i in order["items"]]
    text = (
        f"This is {order['customer']}, with order {order['order_number']}. We need "
        f"{', '.join(items[:-1])} and {items[-1]}. Please deliver on {order['delivery_date']} to "
        f"{order['street']} in {order['city']}. Note: {order['note']}."
    )
    return Task(
        _ORDER_SYSTEM, text, close_schema(_ORDER_SCHEMA), expect_exactly(order), max_tokens=256
    )

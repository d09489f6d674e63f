"""The requests of `edge-decode bench`: those of a home assistant, model-written and -labelled."""

from edge_decode.bench.extraction import extractions
from edge_decode.bench.tasks import Json, Task, exactly, intent_task, object_of, tool_task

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
"""The text, its intent, and the values of that intent's first slots."""


def built_in_workloads() -> dict[str, list[Task]]:
    intents = [
        intent_task(_INTENTS, text, dict(zip(("intent", *_INTENTS[right[0]]), right, strict=False)))
        for text, *right in _COMMANDS
    ]
    return {"tool calls": _tool_calls(), "intents": intents, "extraction": extractions(6)}


def _tool_calls() -> list[Task]:
    timer = _tool(
        "set_timer",
        "Start a countdown.",
        minutes={"type": "integer", "description": "How long it runs."},
        label={"type": "string", "description": "What it is for."},
    )
    light = _tool(
        "set_light",
        "Dim or brighten the light in a room.",
        room={"type": "string", "description": "The room that the light is in."},
        percent={"type": "integer", "minimum": 0, "maximum": 100, "description": "Brightness."},
    )
    heat = _tool(
        "set_thermostat",
        "Heat or cool a room to a temperature.",
        room={"type": "string", "description": "The room to heat or cool."},
        degrees={"type": "number", "description": "The temperature to reach."},
        unit={"type": "string", "enum": ["celsius", "fahrenheit"]},
    )
    route = _tool(
        "plan_route",
        "Find the way between two places.",
        origin={"type": "string", "description": "Where the journey starts."},
        destination={"type": "string", "description": "Where it ends."},
        transport={"type": "string", "enum": ["car", "train", "bicycle"]},
    )
    return [
        _call(timer, "Set a timer of 12 minutes for pasta", 12, "pasta"),
        _call(timer, "Start a laundry timer, 45 minutes", 45, "laundry"),
        _call(timer, "Count down 3 minutes for tea", 3, "tea"),
        _call(timer, "I need a 20 minute timer for rice", 20, "rice"),
        _call(light, "Dim the bedroom light to 30 percent", "bedroom", 30),
        _call(light, "Set the hallway to 75 percent brightness", "hallway", 75),
        _call(light, "Kitchen light at 100 percent, please", "kitchen", 100),
        _call(light, "Turn the office lamp down to 10 percent", "office", 10),
        _call(heat, "Heat the bathroom to 23 degrees celsius", "bathroom", 23, "celsius"),
        _call(heat, "Cool the attic to 68 fahrenheit", "attic", 68, "fahrenheit"),
        _call(heat, "Keep the nursery at 20.5 celsius", "nursery", 20.5, "celsius"),
        _call(heat, "Make it 55 degrees fahrenheit in the garage", "garage", 55, "fahrenheit"),
        _call(route, "How do I get from Ghent to Lille by train?", "Ghent", "Lille", "train"),
        _call(route, "Plan a bicycle ride from Delft to Leiden", "Delft", "Leiden", "bicycle"),
        _call(route, "Take me by car to Denver from Boulder", "Boulder", "Denver", "car"),
        _call(route, "Find a train from Kyoto to Nagoya", "Kyoto", "Nagoya", "train"),
    ]


def _tool(name: str, description: str, **properties: Json) -> Json:
    return {"name": name, "description": description, "parameters": object_of(**properties)}


def _call(tool: Json, text: str, *values: object) -> Task:
    arguments = dict(zip(tool["parameters"]["properties"], values, strict=True))
    return tool_task(tool, text, exactly(arguments))

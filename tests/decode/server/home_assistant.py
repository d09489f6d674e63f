"""Requests in the shape that Home Assistant's Assist sends, for a home with 50 devices.

The tools' names and arguments are Home Assistant's. The descriptions and the prompt are our own
words, of about the same length.
"""

import json

import yaml

AREAS = ["Kitchen", "Living Room", "Bedroom", "Office", "Hallway"]
_KINDS = {
    "Ceiling Light": "light",
    "Lamp": "light",
    "Spotlights": "light",
    "Fan": "fan",
    "Blinds": "cover",
    "Thermostat": "climate",
    "Speaker": "media_player",
    "Socket": "switch",
    "Door Lock": "lock",
    "Temperature": "sensor",
}
DEVICES = [
    {"names": f"{area} {kind}", "domain": domain, "areas": area}
    for area in AREAS
    for kind, domain in _KINDS.items()
]
SYSTEM = f"""You are the voice of a smart home. Give true, short answers in plain text.
To control anything, always call a tool. A lock is locked with HassTurnOn, and unlocked with
HassTurnOff. For one device, give only its name and domain. For a room, give only area and domain.
If the user names a kind of device but no room, ask which room is meant before you act.
You can find out the present state of the home with the tool GetLiveContext, so never say that you
cannot. A question about which devices exist, such as "Is there a fan in the office?", is answered
from the list below. A question about a state, a value or a mode, such as "Is the door locked?" or
"How warm is it in the bedroom?", needs present data. For such a question:
    1. Call GetLiveContext, which returns the state of every device at this moment.
    2. Find the device in its result.
    3. Tell the user the value that you found, and nothing that you did not find.
Answer a question that is not about the home from your own knowledge.
These are the areas and the devices of this home:
{yaml.safe_dump(DEVICES, sort_keys=False)}"""

_STRING, _COUNT = {"type": "string"}, {"type": "integer", "minimum": 0}
_PERCENT = _COUNT | {"maximum": 100}
_PLACE = {"name": _STRING, "area": _STRING, "floor": _STRING}
_DURATION = {"hours": _COUNT, "minutes": _COUNT, "seconds": _COUNT}
_TIMER = {f"start_{unit}": _COUNT for unit in _DURATION} | {"name": _STRING, "area": _STRING}
_ANY_DURATION = {"anyOf": [{"required": [unit]} for unit in _DURATION]}


def _list_of(words=""):
    return {"type": "array", "items": _STRING | ({"enum": words.split()} if words else {})}


def _tool(name, description, properties, required=(), **keywords):
    schema = {"type": "object", "properties": properties, "required": list(required), **keywords}
    function = {"name": name, "parameters": schema, "description": description}
    return {"type": "function", "function": function}


_COVERS = "awning blind curtain damper door garage gate shade shutter window water gas"
_ANY = _PLACE | {
    "domain": _list_of(),
    "device_class": _list_of(f"{_COVERS} outlet switch tv speaker receiver"),
}
_PLAYER = _PLACE | {
    "domain": _list_of("media_player"),
    "device_class": _list_of("tv speaker receiver"),
}
_LIGHT = {"color": _STRING, "temperature": _COUNT, "brightness": _PERCENT}
TOOLS = [
    _tool("HassTurnOn", "Switches a device on, opens it or locks it: turn on, enable.", _ANY),
    _tool(
        "HassTurnOff", "Switches a device off, closes it or unlocks it: turn off, disable.", _ANY
    ),
    _tool(
        "HassSetPosition",
        "Moves a blind or another device to a position",
        _ANY | {"position": _PERCENT},
        ["position"],
    ),
    _tool(
        "HassLightSet",
        "Changes how bright a light is, or its color",
        _PLACE | {"domain": _list_of("light")} | _LIGHT,
    ),
    _tool(
        "HassClimateSetTemperature",
        "Changes the temperature that a thermostat aims for",
        {"temperature": {"type": "number"}} | _PLACE,
        ["temperature"],
    ),
    _tool(
        "HassFanSetSpeed",
        "Changes the speed of a fan, in percent",
        _PLACE | {"domain": _list_of("fan"), "percentage": _PERCENT},
        ["percentage"],
    ),
    _tool("HassMediaPause", "Pauses what a player is playing", _PLAYER),
    _tool("HassMediaUnpause", "Lets a paused player go on", _PLAYER),
    _tool("HassMediaNext", "Has a player skip to its next track", _PLAYER),
    _tool("HassMediaPrevious", "Has a player go back one track", _PLAYER),
    _tool(
        "HassSetVolume",
        "Changes the volume of a player, in percent",
        _PLAYER | {"volume_level": _PERCENT},
        ["volume_level"],
    ),
    _tool("HassStartTimer", "Begins a timer", _DURATION | {"name": _STRING}, **_ANY_DURATION),
    _tool("HassCancelTimer", "Ends a timer early", _TIMER),
    _tool("HassCancelAllTimers", "Ends every timer early", {"area": _STRING}),
    _tool("HassIncreaseTimer", "Makes a timer longer", _DURATION | _TIMER, **_ANY_DURATION),
    _tool("HassDecreaseTimer", "Makes a timer shorter", _DURATION | _TIMER, **_ANY_DURATION),
    _tool("HassPauseTimer", "Holds a timer that is running", _TIMER),
    _tool("HassUnpauseTimer", "Lets a held timer go on", _TIMER),
    _tool("HassTimerStatus", "Tells how much time the timers have left", _TIMER),
    _tool("HassBroadcast", "Announces a message in every room", {"message": _STRING}, ["message"]),
    _tool("GetDateTime", "Tells today's date and the time.", {}),
    _tool(
        "GetLiveContext",
        "Reads the present state, value or mode of the devices, sensors and areas. Use it for a "
        "question such as whether a light is on, and before an action that depends on a state.",
        {},
    ),
]


def build_request(*messages, stream=True):
    """Returns a request of the llama.cpp integration, with its recommended settings."""
    conversation = [{"role": "system", "content": SYSTEM}, *messages]
    settings = {"max_tokens": 3000, "top_p": 1.0, "temperature": 0.7, "user": "01JCONVERSATION"}
    return {"model": "any", "messages": conversation, "tools": TOOLS, "stream": stream, **settings}


def build_result(call):
    """Returns the message with a call's result. GetLiveContext's has the state of every device."""
    target = {"name": "Kitchen Lamp", "type": "entity", "id": "light.kitchen_lamp"}
    data = {"speech": {}, "response_type": "action_done", "data": {"success": [target]}}
    if call["function"]["name"] == "GetLiveContext":
        states = [device | {"state": "off"} for device in DEVICES]
        data = {"success": True, "result": yaml.safe_dump(states, sort_keys=False)}
    content = json.dumps({"data": data, "error": False}, separators=(",", ":"))
    return {"role": "tool", "tool_call_id": call["id"], "content": content}


def read_stream(chunks):
    """Returns the assistant's message. Like Home Assistant, it reads one call of each chunk."""
    message = {"role": None, "content": None, "tool_calls": []}
    for chunk in chunks:
        [choice] = chunk.choices
        message["role"] = message["role"] or choice.delta.role
        if choice.delta.tool_calls:
            call = choice.delta.tool_calls[0].to_dict()
            assert call.pop("index") == len(message["tool_calls"])
            message["tool_calls"].append(call)
        elif choice.delta.content:
            message["content"] = (message["content"] or "") + choice.delta.content
        if choice.finish_reason:
            return message
    raise AssertionError("the stream had no finish_reason")

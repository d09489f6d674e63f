"""Orders in prose, to be written out as JSON of about 150 tokens. All the values are made up."""

import json
from random import Random

from edge_decode.bench.tasks import Json, Task, closed, exactly, object_of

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

_TEXT, _WHOLE = {"type": "string"}, {"type": "integer"}
_ITEM = object_of(product=_TEXT, quantity=_WHOLE, price={"type": "number"})
_SCHEMA = object_of(
    order_number=_WHOLE,
    customer=_TEXT,
    street=_TEXT,
    city=_TEXT,
    delivery_date=_TEXT,
    items={"type": "array", "items": _ITEM, "minItems": 1, "maxItems": 6},
    note=_TEXT,
)
_SYSTEM = f"Write out the user's order in JSON that follows this schema:\n{json.dumps(_SCHEMA)}"


def extractions(count: int) -> list[Task]:
    """The same tasks on every call, and a longer list begins with a shorter one."""
    return [_task(_order(Random(seed))) for seed in range(count)]


def _order(random: Random) -> Json:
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


def _task(order: Json) -> Task:
    items = [f"{i['quantity']} {i['product']} at {i['price']} each" for i in order["items"]]
    text = (
        f"This is {order['customer']}, with order {order['order_number']}. We need "
        f"{', '.join(items[:-1])} and {items[-1]}. Please deliver on {order['delivery_date']} to "
        f"{order['street']} in {order['city']}. Note: {order['note']}."
    )
    return Task(_SYSTEM, text, closed(_SCHEMA), exactly(order), max_tokens=256)

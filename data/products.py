"""Synthetic offers of two shops, in pairs that are or are not the same product."""

import random

import pandas as pd

from solvi_engine.public import table_bytes

_BRANDS = ("Norvik", "Altura", "Kestrel", "Omnia", "Brightway", "Tessel")
_THINGS = ("kettle", "desk lamp", "wireless mouse", "blender", "camera bag", "monitor", "toaster", "headphones")
_COLOURS = ("black", "white", "silver", "red")


def pairs(products: int = 400, seed: int = 0) -> pd.DataFrame:
    """Each left offer meets its own counterpart and three close relatives."""
    draw = random.Random(seed)
    lefts, rights = [], []
    for place in range(products):
        if place % 4 == 0:
            brand, thing, price = draw.choice(_BRANDS), draw.choice(_THINGS), draw.randrange(20, 300)
            series = "".join(draw.choices("ABCDKMRTX", k=2)) + str(draw.randrange(10, 99))
        code, colour = f"{series}{place % 4}{draw.randrange(10)}", _COLOURS[place % 4] if place % 8 < 4 else "black"
        own = price * draw.uniform(0.9, 1.1)
        lefts.append({"name": f"{brand} {thing} {code}, {colour}", "price": round(own, 2)})
        spelled = draw.choices((code, f"{code[:2]}-{code[2:]}", code.lower(), series), (4, 3, 3, 1))[0]
        name = f"{colour.title()} {thing} by {brand.upper()} (model {spelled})"
        rights.append(
            {"name": name, "price": round(own * draw.uniform(0.93, 1.07), 2) if draw.random() < 0.8 else None}
        )
    rows = [
        {f"left_{field}": value for field, value in left.items()}
        | {f"right_{field}": value for field, value in rights[other].items()}
        | {"same": "yes" if other == place else "no"}
        for place, left in enumerate(lefts)
        for other in range(place - place % 4, min(place - place % 4 + 4, products))
    ]
    draw.shuffle(rows)
    return pd.DataFrame(rows)


def sample_file() -> bytes:
    return table_bytes(pairs(), ".csv")

"""The same awkward file through the commands and the routes, and back out as it was typed."""

import csv
import gzip
import io
import json
from datetime import timedelta

import openpyxl
from team.test_idempotency import client_of

import solvi_engine as sv
from solvi_engine.systems.files import decide_cases, read_cases
from solvi_engine.tables.reading import load_table
from solvi_engine.tables.writing import table_bytes

NAMES = ["handle_time", "created_at", "tags", "amount", "verdict"]
ROWS = [
    [
        f"{n % 2 * 3:02}:{n % 60:02}:05",
        str(1_700_000_000 + n * 999),
        json.dumps(["a", "b"][: n % 3]),
        f"{n % 47}.50",
        verdict,
    ]
    for n, verdict in enumerate(["quick", "slow"] * 150)
]
ROWS[5][3] = "ask Bob"


def written(rows, separator=","):
    stream = io.StringIO()
    csv.writer(stream, delimiter=separator).writerows(rows)
    return stream.getvalue().encode()


def cells(content):
    return [row[: len(NAMES)] for row in csv.reader(io.StringIO(content.decode("utf-8-sig")))]


def test_a_file_is_built_on_decided_and_given_back_as_typed(cli, workspace, tmp_path):
    content = written([["Do", "not", "read", "this", "row"], NAMES, *ROWS, [], ["Source: the desk"]], "^")
    (tmp_path / "past.csv.gz").write_bytes(gzip.compress(content))
    reading = ["--separator", "^", "--header-row", "2"]
    cli("build", "past.csv.gz", "--label", "verdict", "--name", "desk", "--max-error", "0.2", *reading)
    decided = cli("decide", "desk", "past.csv.gz", "--out", "out.csv", "--json", *reading)
    assert "row 304 ('Source: the desk')" in " ".join(json.loads(decided)["notes"])
    exported = table_bytes(workspace.records.export("desk")[NAMES], ".csv")
    assert cells((tmp_path / "out.csv").read_bytes()) == cells(exported) == [NAMES, *ROWS]
    assert "'ask Bob' is not a number" in (tmp_path / "out.csv").read_text().splitlines()[6]
    case = {"handle_time": "3h 5m", "created_at": 1_700_000_000, "tags": ["a", "b"], "amount": 5}
    assert workspace.system("desk").ask(case).answer == "slow"
    assert workspace.replay().ok


def test_the_routes_take_the_options_that_their_messages_name(workspace):
    rows = [{"day": f"0{n % 9 + 1}/02/2024", "size": n % 2, "verdict": ("no", "yes")[n % 2]} for n in range(200)]
    content = written([["a", "b", "c"], list(rows[0]), *(row.values() for row in rows)], " ")
    terms = {"label": "verdict", "max_error": 0.2}
    with client_of(workspace) as api:
        api.headers["authorization"] = "Bearer any"
        assert "(day_first)" in api.post("/systems/a/build", json=terms | {"rows": rows}).text
        assert api.post("/systems/a/build", json=terms | {"rows": rows, "day_first": True}).status_code == 200
        options = terms | {"separator": "space", "header_row": 2, "day_first": True}
        assert api.post("/systems/b/build-from-file", content=content, params=options).status_code == 200
    assert workspace.built("a").columns == workspace.built("b").columns


def test_a_labelled_file_gives_back_the_cells_that_were_read_as_blank(workspace):
    job = workspace.label(load_table(written([NAMES, *ROWS])), name="raw", answers=["a", "b"], max_error=0.1)
    assert cells(table_bytes(job.result(typed=True), ".csv")) == [NAMES, *ROWS]


def test_a_workbook_s_durations_go_back_as_durations(workspace):
    book, stream = openpyxl.Workbook(), io.BytesIO()
    for row in (["spent", "n"], [timedelta(hours=27), 1], [timedelta(minutes=5), 2]):
        book.active.append(row)
    book.save(stream)
    question = sv.Question("route", "Who?", sv.Answer.choice(["pay", "refuse"]))
    rule = {"when": [{"column": "spent", "op": "gt", "value": 3_600}], "then": "pay"}
    system = sv.System(None, [question], conditions=[rule], storage=workspace)
    table, cases = read_cases(system, stream.getvalue())
    assert table.values("spent") == [97_200, 300]
    frame = decide_cases(system, table, cases, "today.xlsx").frame()
    for suffix in (".csv", ".xlsx", ".json", ".parquet"):
        assert load_table(table_bytes(frame, suffix)).values("spent") == [97_200, 300]

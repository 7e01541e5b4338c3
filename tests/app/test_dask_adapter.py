"""In the caller's thread, and on one real cluster of two worker processes, on loopback."""

import os
from datetime import date
from decimal import Decimal
from pathlib import Path

import dask
import dask.dataframe as dd
import fsspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from distributed import Client, LocalCluster

import decispec
from decispec.dask import decode
from decispec.decoder import decide


@pytest.fixture(scope="module")
def client():
    """It is no default, which would make Dask shuffle through it in the other tests too."""
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster, set_as_default=False) as connected:
        yield connected


@pytest.fixture(autouse=True)
def here():
    """The caller's own thread, which also sees `memory://`."""
    with dask.config.set(scheduler="sync"):
        yield


@pytest.fixture
def risks():
    risk = np.random.default_rng(0).random(200)
    return pd.DataFrame({"p_good": 1 - risk, "p_bad": risk})


def daily(**limit):
    return {"kind": "capacity", "action": "decline", "per": ["day"], **limit}


def assert_same(frame, spec, table):
    assert frame.compute().to_dict("records") == decispec.Decoder(spec).decode(table).to_frame().to_dict("records")


def test_a_frame_with_an_empty_partition(loans, risks):
    frame = dd.concat([dd.from_pandas(part, npartitions=2) for part in (risks[:90], risks[:0], risks[90:])])
    assert_same(decode(loans, frame), loans, risks)


def test_partitioned_parquet(loans, risks):
    dd.from_pandas(risks, npartitions=12).to_parquet("parts")
    assert_same(decode(loans, "parts"), loans, risks)


@pytest.mark.parametrize("is_scattered", [False, True])
def test_sequences_that_span_partitions_stay_whole(tagger, words, is_scattered):
    table = words.sample(frac=1, random_state=0, ignore_index=True) if is_scattered else words
    assert_same(decode(tagger, dd.from_pandas(table, npartitions=6)), tagger, table)


def test_a_sequence_that_fills_whole_partitions(tagger, words):
    table = words.assign(id="only", position=range(len(words)))
    assert_same(decode(tagger, dd.from_pandas(table, npartitions=3)), tagger, table)


def test_batch_limits_hold_over_all_partitions(loans, risks):
    spec = loans | {"batch": {"kind": "capacity", "action": "decline", "max": 10}}
    decided = decode(spec, dd.from_pandas(risks, npartitions=4)).compute()
    assert set(decided["id"][decided["decision"] == "decline"]) == set(risks["p_bad"].nlargest(10).index)


def test_a_bad_row_is_numbered_in_the_whole_table(loans, risks):
    risks.loc[150, "p_bad"] = 7
    frame = dd.from_pandas(risks, npartitions=4)
    with pytest.raises(decispec.ScoreError, match="row 150"):
        decode(loans, frame).compute()
    assert decode(loans, frame, on_error="mark").query("status == 'invalid'")["id"].compute().tolist() == [150]


def test_other_scores_are_refused(loans, risks):
    with pytest.raises(TypeError, match="a Dask frame or the path"):
        decode(loans, risks)


@pytest.mark.parametrize("top", ["1", "2"])
def test_the_command_writes_the_same_bytes_on_a_cluster(client, cli, write, loans, risks, top):
    write("s.json", loans | {"inputs": ["day"]} | ({"batch": daily(max=5)} if top == "1" else {}))
    risks.assign(day=np.arange(200) % 7).to_parquet("s.parquet", row_group_size=45)
    arguments = ("decode", "s.json", "s.parquet", "--top", top, "--details")
    assert cli(*arguments, "--scheduler", client.scheduler.address).out == cli(*arguments).out != ""


def test_a_malformed_address(cli, loans, risks):
    risks.to_parquet("s.parquet")
    outcome = cli("decode", "loans.json", "s.parquet", "--scheduler", "nonsense://")
    assert outcome.status == 2
    assert "--scheduler takes an address" in outcome.err


def test_a_lost_worker_loses_and_doubles_no_row(client, loans, risks):
    armed = Path("armed").resolve()

    def die_once(part):
        if 120 in part.index and armed.exists():
            armed.unlink()
            os._exit(1)
        return part

    frame = decode(loans, dd.from_pandas(risks, npartitions=10).map_partitions(die_once, meta=risks[:0]))
    armed.touch()  # only now, so that the worker is lost while decoding
    with dask.config.set(scheduler=client):
        assert_same(frame, loans, risks)
    assert not armed.exists()


@pytest.fixture
def memory():
    system = fsspec.filesystem("memory")
    yield system
    system.rm("/bucket", recursive=True)


def declined(risks):
    return np.where(risks["p_bad"] > 1 / 6, "decline", "approve").tolist()


@pytest.mark.parametrize("kind", ["subset", "matching", "tree"])
def test_structures_go_to_parquet_and_back(make_problem, kind):
    problem = make_problem(kind, rows=6)
    pq.write_table(pa.table({"scores": problem.scores.tolist()}), "s.parquet", row_group_size=4)
    expected, decided = decispec.Decoder(problem.spec).decode(problem.scores).outputs, decode(problem.spec, "s.parquet")
    assert decided.compute()["decision"].tolist() == expected
    decided.to_parquet("out")
    assert pq.read_table("out")["decision"].to_pylist() == expected
    assert len(pd.read_parquet("out")) == len(dd.read_parquet("out").compute()) == 6


@pytest.mark.parametrize("as_frame", [False, True])
@pytest.mark.parametrize(
    "ids",
    [
        pa.array([date(2024, 1, day) for day in (1, 2, 3, 4)]),
        pa.array([Decimal(text) for text in ("1.50", "2.25", "3.00", "4.75")]),
        pa.array([2**60 + 1, 2**60 + 3, None, 5]),
        pa.array([None, None, "c", "d"]),
        pa.array(list("abab")).dictionary_encode(),
        pa.array([1, 2, 3, 4], pa.timestamp("us", "Europe/Oslo")),
    ],
    ids=lambda ids: str(ids.type),
)
def test_ids_go_to_parquet_as_they_came(loans, risks, ids, as_frame):
    table = pa.Table.from_pandas(risks[:4]).append_column("id", ids)
    pq.write_table(table, "s.parquet", row_group_size=2)
    with dask.config.set({"dataframe.convert-string": False}):
        frame = dd.from_pandas(table.to_pandas(integer_object_nulls=True), 2)
    decode(loans, frame if as_frame else "s.parquet").to_parquet("out")
    assert pq.read_table("out")["id"].to_pylist() == ids.to_pylist()
    assert len(pd.read_parquet("out")) == 4


@pytest.mark.parametrize("limited", [False, True])
@pytest.mark.parametrize("is_sorted", [False, True])
def test_decisions_can_be_assigned_to_their_frame(loans, risks, is_sorted, limited):
    spec = loans | {"batch": {"kind": "capacity", "action": "decline", "max": 10}} if limited else loans
    risks.index = pd.Index(np.arange(200) * 3 if is_sorted else np.arange(200) % 7, name="key")
    frame = dd.from_pandas(risks, npartitions=4, sort=is_sorted)
    decided, expected = decode(spec, frame), decispec.Decoder(spec).decode(risks).to_frame()
    assert decided.divisions == frame.divisions
    pd.testing.assert_frame_equal(decided.compute(), expected)
    assert frame.assign(d=decided["decision"]).compute()["d"].tolist() == expected["decision"].tolist()


def test_ids_in_the_index_and_an_index_in_the_files(loans, risks):
    risks.index = pd.Index(np.arange(200) + 1000, name="id")
    frame = dd.from_pandas(risks, npartitions=3)
    frame.to_parquet("parts")
    for scores in (frame, "parts", dd.read_parquet("parts"), dd.read_parquet("parts", calculate_divisions=True)):
        decode(loans, scores).to_parquet("out", overwrite=True)
        decided = pd.read_parquet("out")
        assert decided["id"].tolist() == decided.index.tolist() == risks.index.tolist()
        assert decided["decision"].tolist() == declined(risks)


@pytest.mark.parametrize("limited", [False, True])
@pytest.mark.parametrize("has_index", [False, True])
def test_columns_of_read_parquet_line_up_with_their_decisions(loans, risks, has_index, limited):
    """With no index stored, each file counts from 0. Dask merges partitions where few of their columns are read."""
    spec = loans | {"batch": {"kind": "capacity", "action": "decline", "max": 10}} if limited else loans
    dd.from_pandas(risks.assign(note="x", more=0, most=1), npartitions=8).to_parquet("parts", write_index=has_index)
    whole = dd.read_parquet("parts", calculate_divisions=has_index)
    expected = decispec.Decoder(spec).decode(risks).outputs
    for frame, scores in ((whole, whole), (whole, whole[["p_good", "p_bad"]]), (whole[["p_good", "p_bad"]],) * 2):
        decided = decode(spec, scores)
        found = frame.assign(d=decided["decision"], row=decided["id"]).compute()
        assert (found["d"].tolist(), found["row"].tolist()) == (expected, list(range(200)))


def test_sequences_are_numbered_through(tagger, words):
    assert decode(tagger, dd.from_pandas(words, npartitions=5)).compute().index.tolist() == list(range(30))


def test_whole_sequences_that_share_an_id_stay_apart(make_problem):
    problem = make_problem("sequence", rows=4)
    pq.write_table(pa.table({"id": list("abab"), "scores": problem.scores.tolist()}), "s.parquet", row_group_size=2)
    decided = decode(problem.spec, "s.parquet").compute()
    assert decided["decision"].tolist() == decispec.Decoder(problem.spec).decode(problem.scores).outputs


def test_urls(memory, loans, risks):
    for place in ("parts", "memory://bucket/parts"):
        dd.from_pandas(risks, npartitions=12).to_parquet(place, write_metadata_file=True)
    local = Path("parts").resolve().as_uri()
    for url in (local, f"{local}/*.parquet", "memory://bucket/parts/", "memory://bucket/parts/*"):
        assert decode(loans, url).compute()["decision"].tolist() == declined(risks)
    assert len(decode(loans, "memory://bucket/parts/part.1.parquet").compute()) == 17


def test_files_at_a_url_are_widened_and_none_is_skipped(memory, loans, risks):
    risks[:2].astype("float32").assign(id=np.int8([1, 2])).to_parquet("memory://bucket/a.parquet")
    risks[2:4].assign(id=[2**40, 4]).to_parquet("memory://bucket/b.parquet.gzip")
    assert decode(loans, "memory://bucket").compute()["id"].tolist() == [1, 2, 2**40, 4]
    memory.pipe("/bucket/c.csv", b"p_good,p_bad\n0.5,0.5\n")
    with pytest.raises(decispec.ScoreError, match=r"c\.csv: not a readable Parquet file"):
        decode(loans, "memory://bucket")
    with pytest.raises(decispec.ScoreError, match="no Parquet files"):
        decode(loans, "memory://bucket/nothing")


def test_the_command_reads_a_url_on_a_cluster(client, cli, loans, risks):
    dd.from_pandas(risks, npartitions=3).to_parquet("parts")
    url = Path("parts").resolve().as_uri()
    outcome = cli("decode", "loans.json", f"{url}/part.*", "--scheduler", client.scheduler.address)
    assert outcome.column("decision") == declined(risks)
    assert "only --scheduler reads" in cli("decode", "loans.json", url).err


@pytest.fixture
def requests():
    """Few distinct risks, so that many rows tie. Only the last day has an id that is no number."""
    rng = np.random.default_rng(1)
    risk, days = rng.choice([0.1, 0.4, 0.8], 120), np.arange(120) // 20
    columns = {"id": [*map(str, rng.permutation(119)), "x"], "p_good": 1 - risk, "p_bad": risk}
    columns |= {
        "day": [date(2024, 1, 1 + day) for day in days],
        "shift": (days + np.arange(120) % 2 * (days == 2)) * 1.0,
    }
    columns |= {"region": pd.Categorical(rng.choice(["north", "south"], 120))}
    return pd.DataFrame(columns, index=pd.Index(np.arange(120) * 2, name="key"))


@pytest.fixture
def by_region(loans):
    inputs = {"region": {"values": ["north", "south"]}, "day": {"kind": "text"}, "shift": {}}
    rule = {"kind": "forbid", "action": "decline", "when": "region == 'south' and shift == 1"}
    return loans | {"inputs": inputs, "output": loans["output"] | {"constraints": [rule]}}


@pytest.mark.parametrize("is_scattered", [False, True])
@pytest.mark.parametrize(
    "limits",
    [
        [daily(max=3, min=1), daily(max=2, per=["day", "region"])],
        [daily(max=3), daily(max=2, per=["shift"])],
        [daily(max=3), daily(max=9, per=[])],
    ],
    ids=["nested", "crossed", "pooled"],
)
def test_groups_are_decided_as_in_memory(by_region, requests, limits, is_scattered):
    table, spec = requests.sample(frac=1, random_state=0) if is_scattered else requests, by_region | {"batch": limits}
    table.to_parquet("s.parquet", row_group_size=25)
    parts = [dd.from_pandas(part, npartitions=2, sort=False) for part in (table[:50], table[:0], table[50:])]
    expected = decispec.Decoder(spec).decode(table).to_frame()
    for scores in (dd.concat(parts), "s.parquet"):
        pd.testing.assert_frame_equal(decode(spec, scores).compute(), expected, check_dtype=False)


@pytest.mark.parametrize("is_scattered", [False, True])
def test_no_task_gets_the_rows_of_other_groups(monkeypatch, by_region, requests, is_scattered):
    sizes = []
    monkeypatch.setattr(
        "decispec.dask.partitions.decide", lambda *given: sizes.append(len(given[1].scores)) or decide(*given)
    )
    table = requests.sample(frac=1, random_state=0) if is_scattered else requests
    decode(by_region | {"batch": daily(max=3)}, dd.from_pandas(table, npartitions=6, sort=False)).compute()
    assert sizes == [20] * 6


def test_a_bad_row_or_group_spoils_no_other(by_region, requests):
    spec = by_region | {"batch": daily(min=15)}
    requests = requests.astype({"p_bad": object})
    requests.loc[[2, 200], "shift"], requests.loc[4, "day"], requests.loc[100, "p_bad"] = np.nan, None, "?"
    with dask.config.set({"dataframe.convert-string": False}):
        frame = dd.from_pandas(requests, npartitions=5)
    expected = decispec.Decoder(spec).decode(requests, on_error="mark").to_frame()
    assert set(expected["status"]) == {"optimal", "invalid", "infeasible"}
    pd.testing.assert_frame_equal(decode(spec, frame, on_error="mark").compute(), expected, check_dtype=False)
    with pytest.raises(decispec.InfeasibleError, match="2024-01-02"):
        decode(spec, frame.loc[40:79]).compute()


@pytest.mark.filterwarnings("ignore:.*on these rows the policy gives")
def test_under_a_policy_each_partition_is_decided_alone(by_region, requests):
    decoder = decispec.Decoder(decispec.fit(by_region | {"batch": daily(max=3, per=["day", "region"])}, requests))
    frame = dd.from_pandas(requests, npartitions=4)
    expected = decoder.decode(requests).to_frame()
    pd.testing.assert_frame_equal(decode(decoder, frame).compute(), expected, check_dtype=False)
    requests.loc[0, "p_bad"] = 7
    assert len(decode(decoder, dd.from_pandas(requests, npartitions=4)).partitions[3].compute()) == 30

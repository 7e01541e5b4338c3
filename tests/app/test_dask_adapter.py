"""On a real cluster of two worker processes, on loopback."""

import os
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import decispec
from decispec.dask import decode


@pytest.fixture(scope="module")
def client():
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster) as connected:
        yield connected


@pytest.fixture
def risks():
    risk = np.random.default_rng(0).random(200)
    return pd.DataFrame({"p_good": 1 - risk, "p_bad": risk})


def assert_same(frame, spec, table):
    assert frame.compute().to_dict("records") == decispec.Decoder(spec).decode(table).to_frame().to_dict("records")


def test_a_frame_with_an_empty_partition(client, loans, risks):
    frame = dd.concat([dd.from_pandas(part, npartitions=2) for part in (risks[:90], risks[:0], risks[90:])])
    assert_same(decode(loans, frame), loans, risks)


def test_partitioned_parquet(client, loans, risks):
    dd.from_pandas(risks, npartitions=12).to_parquet("parts")
    assert_same(decode(loans, "parts"), loans, risks)


@pytest.mark.parametrize("is_scattered", [False, True])
def test_sequences_that_span_partitions_stay_whole(client, tagger, words, is_scattered):
    table = words.sample(frac=1, random_state=0, ignore_index=True) if is_scattered else words
    assert_same(decode(tagger, dd.from_pandas(table, npartitions=6)), tagger, table)


def test_a_sequence_that_fills_whole_partitions(client, tagger, words):
    table = words.assign(id="only", position=range(len(words)))
    assert_same(decode(tagger, dd.from_pandas(table, npartitions=3)), tagger, table)


def test_batch_limits_hold_over_all_partitions(client, loans, risks):
    spec = loans | {"batch": {"kind": "capacity", "action": "decline", "max": 10}}
    decided = decode(spec, dd.from_pandas(risks, npartitions=4)).compute()
    assert set(decided["id"][decided["decision"] == "decline"]) == set(risks["p_bad"].nlargest(10).index)


def test_a_bad_row_is_numbered_in_the_whole_table(client, loans, risks):
    risks.loc[150, "p_bad"] = 7
    frame = dd.from_pandas(risks, npartitions=4)
    with pytest.raises(decispec.ScoreError, match="row 150"):
        decode(loans, frame).compute()
    assert decode(loans, frame, on_error="mark").query("status == 'invalid'")["id"].compute().tolist() == [150]


def test_other_scores_are_refused(loans, risks):
    with pytest.raises(TypeError, match="a Dask frame or the path"):
        decode(loans, risks)


@pytest.mark.parametrize("options", [[], ["--top", "2", "--details"]])
def test_the_command_writes_the_same_bytes_on_a_cluster(client, cli, tagger, words, options):
    words.to_parquet("words.parquet", row_group_size=25)
    arguments = ("decode", "tagger.json", "words.parquet", *options)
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
    assert_same(frame, loans, risks)
    assert not armed.exists()

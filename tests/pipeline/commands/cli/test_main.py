import inspect
import json
import os
import re
import shlex
import subprocess
import sys

import pytest

import actionmine
from pipeline.commands.cli.commands import COMMANDS, TASKS, function_of
from pipeline.commands.cli.help_pages import USUAL_FLAGS
from pipeline.schema.settings import as_flag
from scripts.write_reference import ROOT
from tests.samples import add_random_model, files_of, synthetic_store

TRAIN = "train --store store --annotations annotations.json --name new"
REFRESH = "refresh --store new --videos v0.mp4 --annotations annotations.json"
SCALING = "scaling --store store --annotations annotations.json"
DETECT = "detect --store store --model random"


@pytest.fixture
def workplace(tmp_path, monkeypatch, write):
    add_random_model(synthetic_store(tmp_path / "store", tmp_path)[0])
    write("v0.mp4", "")
    write("v6.mp4", "")
    write("other.csv", "video,start,end\nx,1,2")
    write("typo.toml", "[train]\nsteeps = 3")
    write("ids.txt", "-bcdefghijk\nA1b2C3d4E5f\nA1b2C3d4E5g\n")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("scrap", "scrape"),
        ("help", "See `actionmine --help`"),
        ("status", "Give a value for --store. See `actionmine status --help`"),
        ("status --store store extra", "No flag takes 'extra'"),
        (f"{REFRESH} --holdout val", "'val' is not among them. Choose one with --holdout"),
        (
            "refresh --store new --annotations annotations.json --subset validation",
            "used: training",
        ),
        ("scrape absent.csv --store new", "no file or folder 'absent.csv'"),
        ("scrape v0.mp4", "--store"),
        ("scrape v0.mp4 --store new --encoder clip", "Unknown encoder 'clip'"),
        ("scrape v0.mp4 --store new --encoder timm:resnet18.a1_in1", "resnet18.a1_in1k"),
        ("scrape v0.mp4 --store new --encoder openclip:./absent", "weights are missing"),
        ("scrape v0.mp4 --store new --frame-step 0", "--frame-step: Input should be greater"),
        ("scrape v0.mp4 --store new --frame-step many", "--frame-step"),
        ("scrape v0.mp4 --store new --limit 2.5", "--limit: Give a whole number"),
        ("scrape v0.mp4 --store new --limit 1.000", "--limit: Give a whole number"),
        ("report --store store --sample 2.5", "--sample: Give a whole number"),
        (f"{TRAIN} --seed 0.5", "--seed: Give a whole number"),
        (f"{SCALING} --sizes 1 2.5", "--sizes"),
        ("scrape v0.mp4 --store store --frame-step 2", "add a stream"),
        ("scrape v0.mp4 --store gs://bucket", "folder or an s3:// prefix"),
        ("scrape v0.mp4 --store s3:/bucket/store", "folder or an s3:// prefix"),
        ("scrape v0.mp4 --store new --exclude absent.txt", "no file absent.txt"),
        ("scrape ids.txt --store store", "imported without --encoder"),
        ("scrape v0.mp4 --store new --retry too_long gon", "not-a-video"),
        ("scrape v0.mp4 --store new --cookies absent.txt", "absent.txt: No such file"),
        ("scrape v0.mp4 --store new --yt-dlp-options '--limit-rat3 2M'", "no such option"),
        ("scrape store --store new", "holds no copies of videos"),
        ("remove v1 v99 --store store", "no video v99"),
        ("status --store absent", "no store at absent"),
        ("status --store ~store", "no store at ~store"),
        ("scrape ~videos --store new", "no file or folder '~videos'"),
        ("split ~classes.txt", "no file of class names at ~classes.txt"),
        ("remove ~ids --store store", "no video ~ids"),
        (f"{DETECT} ~v0.mp4", "'~v0.mp4' is not a file"),
        ("status --store other.csv", "is a file"),
        (f"{TRAIN} --preset smal", "Unknown preset 'smal'"),
        (f"{TRAIN} --subset test", "training, validation. 'test' is not among them"),
        (f"{TRAIN} --workers 9999", "9,999 workers cannot run"),
        (f"{TRAIN} --workers 2 --engine local", "local is one worker"),
        (f"{TRAIN} --engine spark", "--engine"),
        (f"{REFRESH} --dry-run", "No video of 'validation'"),
        (f"{TRAIN} --pseudo-labels absent", "no label set 'absent'"),
        (f"{TRAIN} --init absent", "no model 'absent'. Its models: random"),
        (f"{TRAIN} --config typo.toml", "no setting 'steeps' for train. Did you mean 'steps'?"),
        (f"{TRAIN} --config absent.toml", "absent.toml: No such file"),
        ("train --store store --annotations other.csv --name new", "The ids must match"),
        ("train --store store --annotations absent.json --name new", "no annotations at"),
        ("train --store store --annotations annotations.json --name ../x", "cannot name a model"),
        ("train --store store --annotations annotations.json --name random", "never overwritten"),
        ("label --store store --model other", "no model 'other'"),
        ("label --store store --model random --threshold 2", "--threshold"),
        ("label --store store --model random --threshold high", "--threshold"),
        (f"{TRAIN} --recipe papre", "paper"),
        (f"{REFRESH} --rounds 0", "--rounds"),
        (f"{REFRESH} --min-new 0.5", "--min-new"),
        ("rollback --store store", "no current model"),
        ("prune --store store --keep many", "--keep"),
        ("metrics --store absent --once", "no store at"),
        ("metrics --store store --port 70000", "--port"),
        ("doctor --encoder clip", "Unknown encoder 'clip'"),
        (f"{SCALING} --sizes 2 5", "more than the store's 4 unlabeled videos"),
        (f"{SCALING} --subset validation", "Name them with --holdout"),
        (f"{SCALING} --output plot.txt", "End its name in .png"),
        (f"{DETECT} absent.mp4", "'absent.mp4' is not a file, a URL or a video of the store"),
        (f"{DETECT} v1.mp4", "'v1.mp4' is not a file"),
        (f"{DETECT} --output store", "Cannot write a file at store"),
        (f"{DETECT} v0.mp4 --output ./v0.mp4", "would overwrite v0.mp4"),
        ("split annotations.json --output annotations.json", "would overwrite annotations.json"),
        ("report --store store --annotations other.csv --output other.csv", "would overwrite"),
        ("export labels --store store --exclude ids.txt --output ids.txt", "would overwrite"),
        (f"{DETECT} --classes golf yoga", "--class-vectors"),
        (f"{DETECT} --classes golf v0.mp4", "Put it before --classes"),
        (f"{DETECT} --top-k 2", "need classes"),
        (f"{DETECT} --classes golf yoga --prompts absent", "imported without --encoder"),
        (f"{DETECT} --classes golf yoga --candidates", "takes no classes"),
        (f"{DETECT} --proposals annotations.json", 'has no "results"'),
        ("baseline gemini v0.mp4 --model m --output out.json", "--classes or --split"),
        ("baseline prompts --store store --annotations annotations.json --name p", "--encoder"),
        ("evaluate absent.json --annotations other.csv", "absent.json: No such file"),
        ("evaluate annotations.json --annotations other.csv", "The ids must match"),
        ("evaluate x.json --annotations other.csv --tiou 50", "above 0 and up to 1"),
        (REFRESH, "No video of 'validation'"),
        (f"{REFRESH} --holdout training", "the videos that they train on"),
        (f"{REFRESH} --videos v6.mp4 --preset big", "Unknown preset"),
        (f"{REFRESH} --videos v6.mp4 --workers 9999", "cannot run"),
        ("refresh --store store --annotations annotations.json --frame-step 2", "a stream"),
        ("export labels --store store --output out.json", "no pseudo-labels"),
        ("import features store --store new", "has no .npy, .npz"),
        ("import checkpoint other.csv --store store --name new", "other.csv"),
    ],
)
def test_bad_input_gets_a_short_message_and_changes_nothing(cli, workplace, command, message):
    before = files_of(workplace)
    status, out, err = cli(*shlex.split(command))
    assert (status > 0, out) == (True, "")
    assert message in err
    assert len(err) < 500
    # A refresh records its failure.
    assert {p: c for p, c in files_of(workplace).items() if p.parent.name != "history"} == before


def test_json_is_one_object_even_for_an_error(cli, workplace):
    assert cli("status", "--store", "store", "--json").json["videos"] == {"ok": 12}
    assert "no store" in json.loads(cli("--json", "status", "--store", "absent").out)["error"]


def test_a_dry_run_writes_nothing(cli, workplace, write):
    write("test.txt", "v_A1b2C3d4E5f")
    arguments = ["ids.txt", "ids.txt", "v0.mp4", "--store", "new", "--exclude", "test.txt"]
    counts = cli("scrape", *arguments, "--dry-run", "--json").json
    assert (counts["videos"], counts["excluded"]) == (3, 1)
    assert not (workplace / "new").exists()


def test_a_commands_table_wins_over_the_top_and_flags_win_over_both(cli, workplace, write):
    top = 'sources = ["ids.txt"]\ndry_run = true\nlimit = 1\npreset = "small"\n'
    write("top.toml", top)
    write("table.toml", f"{top}[scrape]\nlimit = 2\n[export.labels]\nsubset = 'x'")
    runs = [["top.toml"], ["table.toml"], ["table.toml", "--limit", 3]]
    assert [cli("scrape", "--json", "--config", *run).json["videos"] for run in runs] == [1, 2, 3]


def test_the_environment_can_name_the_settings(cli, workplace, write, monkeypatch):
    write("absent.toml", 'store = "absent"')
    monkeypatch.setenv("ACTIONMINE_CONFIG", str(write("settings.toml", 'store = "store"')))
    assert cli("status", "--json").json["videos"] == {"ok": 12}
    assert "no store" in cli("status", "--config", "absent.toml").err


def test_help_imports_neither_torch_nor_ray():
    program = (
        "import sys; from pipeline.commands.cli.main import main; import actionmine; "
        "main(['refresh', '--help']); sys.exit('torch' in sys.modules or 'ray' in sys.modules)"
    )
    assert b"--annotations" in subprocess.check_output([sys.executable, "-c", program])


def test_the_list_of_commands_imports_none_of_them():
    program = (
        "import sys; from pipeline.commands.cli.main import main; main(['--help']); "
        "sys.exit('numpy' in sys.modules or 'pipeline.commands.decorator' in sys.modules)"
    )
    assert b"Score a model" in subprocess.check_output([sys.executable, "-c", program])


def test_help_lists_each_command_under_its_task_and_the_readmes_first_sentence(cli):
    top, *panels = cli("--help").out.split("╭─ ")
    sentence = (ROOT / "README.md").read_text().split("\n\n")[1].partition(". ")[0]
    assert sentence in top
    listed = {p.partition(" ─")[0]: re.findall(r"^│ (\S+(?: [a-z]+)?) ", p, re.M) for p in panels}
    assert listed.pop("Options of every command")
    assert list(listed.items()) == list(TASKS.items())
    assert all(flag in panels[-1] for flag in ("--json", "--verbose", "--config", "--version"))
    assert "annotations" in cli("export", "--help").out


@pytest.mark.parametrize("command", USUAL_FLAGS)
def test_help_explains_the_usual_flags_first_and_names_the_others(cli, command):
    _, first, rest = cli(command, "--help").out.split("╭─ ")
    assert re.findall(r"^│ [* ]  (\S+)", first, re.M) == USUAL_FLAGS[command].split()
    flags = {as_flag(name) for name in inspect.signature(function_of((command,))).parameters}
    assert flags <= set((first + rest).split())
    assert "float32" not in rest
    assert "float32" in cli(command, "--help", "--verbose").out


def test_a_job_takes_its_settings_from_the_working_directory(workplace, write):
    write("actionmine.toml", 'sources = ["ids.txt"]\ndry-run = true')
    job = [sys.executable, ROOT / "jobs/scrape.py", "--limit", "2", "--json"]
    out = subprocess.check_output(job, env=os.environ | {"PYTHONPATH": str(ROOT)})
    assert json.loads(out)["videos"] == 2


def test_the_api_has_each_command_and_nothing_else():
    functions = {name: getattr(actionmine, name) for name in actionmine.__all__}
    del functions["load"], functions["LoadedModel"], functions["run_job"]
    assert functions.pop("ActionmineError")
    assert functions == {"_".join(words): function_of(words) for words in COMMANDS}

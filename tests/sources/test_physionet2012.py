"""The reader, on made-up records in the publisher's format."""

import io
import shutil
import tarfile
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest

from lacuna.core.errors import LacunaError
from lacuna.core.window import Window
from lacuna.pipeline.cache import Cache
from lacuna.pipeline.state import fingerprint
from lacuna.sources.physionet2012 import PhysioNet2012
from lacuna.tasks.length_of_stay import LengthOfStay
from tests.sources.cases import sampled

HEADER = "RecordID,SAPS-I,SOFA,Length_of_stay,Survival,In-hospital_death\n"
FILES = {
    "set-a/7.txt": """Time,Parameter,Value
00:00,RecordID,7
00:00,Age,61
00:00,Gender,0
00:00,Height,462
00:00,ICUType,3
00:00,Weight,-1
00:30,HR,80
00:30,HR,82
01:15,pH,735
02:00,Temp,-17.8
03:00,SysABP,0
03:00,NIDiasABP,-1
04:00,Urine,0
10:45,,1.9
12:00,Weight,70.5
48:00,ALT,1.2e+04
""",
    "set-a/9.txt": "Time,Parameter,Value\n00:00,RecordID,9\n00:00,Gender,-1\n00:00,Weight,90\n",
    "set-b/8.txt": "Time,Parameter,Value\n00:00,RecordID,8\n00:00,Gender,1\n00:00,Height,180\n",
    "Outcomes-a.txt": HEADER + "9,10,2,-1,-1,0\n7,20,9,12,12,1\n",
    "Outcomes-b.txt": HEADER + "8,5,1,4,200,0\n",
}


def write(folder, change=str.encode):
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(change(text))
    return PhysioNet2012(["a"], ["b"], str(folder))


def test_reads_each_quirk_rightly(tmp_path):
    cohort = write(tmp_path).load()
    assert cohort.episodes["held_out"].to_dict() == {7: False, 9: False, 8: True}
    assert cohort.descriptors.astype(object).fillna("").to_dict("list") == {
        "sex": ["female", "", "male"],
        "icu_type": ["medical", "", ""],
        "age": [61, "", ""],
        "height": ["", "", 180],
        "weight": ["", 90, ""],  # a later weighing was not known on admission
    }
    assert cohort.events.to_numpy().tolist() == [
        [7, 0.5, "heart_rate", 80],
        [7, 0.5, "heart_rate", 82],
        [7, 4, "urine_output", 0],
        [7, 12, "weight", 70.5],
        [7, 48, "alanine_aminotransferase", 12000],
        [9, 0, "weight", 90],
    ]
    np.testing.assert_array_equal(cohort.outcomes.iloc[:, :2], [[1, 12], [0, np.nan], [0, 4]])
    impossible = ["height", "ph", "temperature", "arterial_systolic_bp"]
    assert cohort.implausible == dict.fromkeys(impossible, 1)
    assert len(cohort.window(0, 48).events) == 6
    assert LengthOfStay().labels(cohort).index.tolist() == [7, 8]


@pytest.mark.parametrize("kind", ["gztar", "zip"])
def test_archives_equal_folders(tmp_path, kind):
    source = write(tmp_path)
    expected = fingerprint(source.load())
    (tmp_path / "set-a" / "._7.txt").write_bytes(b"\0\5")
    for name in ("set-a", "set-b"):
        shutil.make_archive(tmp_path / name, kind, tmp_path, name)
        shutil.rmtree(tmp_path / name)
    assert fingerprint(source.load()) == expected
    archive = next(tmp_path.glob("set-a.*"))
    archive.write_bytes(archive.read_bytes()[:-6])
    with pytest.raises(LacunaError, match="damaged or incomplete"):
        source.load()


@sampled(
    "change",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.rstrip().encode(),
        lambda text: text.replace("\n", " \n\n").replace(",", ", ").encode(),
        lambda text: ('"' + text.strip().replace(",", '","').replace("\n", '"\n"') + '"').encode(),
        lambda text: text.replace("48:00", "48:00:00").replace("00:30", "0:30").encode(),
    ],
    quick=[3],
    ids=["windows", "old mac", "no last newline", "spaces", "quoted", "spreadsheet times"],
)
def test_files_saved_another_way_give_the_same_cohort(tmp_path, change):
    clean, saved = write(tmp_path / "clean").load(), write(tmp_path / "saved", change).load()
    assert fingerprint(saved) == fingerprint(clean)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("HR,82", "HR,8 2", r"7.txt, line 9: Value must be a number, not '8 2'"),
        ("HR,82", "HR,inf", r"7.txt, line 9: Value must be a number"),
        ("HR,82", "HR,8,2", r"7.txt, line 9: expected 3"),
        ("HR,82", "Pulse,82", r"7.txt, line 9: Parameter .* 'Pulse'"),
        ("HR,82", 'HR,"82', r"7.txt"),
        ("04:00", "0.17", r"7.txt, line 14: Time must be"),
        ("Gender,1", "Gender,2", r"8.txt, line 3: Value must be one of"),
        ("RecordID,9", "RecordID,7", r"9.txt, line 2: .* not repeated"),
        ("00:00,RecordID,9\n", "", r"9.txt must have one RecordID"),
        ("7,20,9,12,12,1\n", "", r"Outcomes-a.txt has no row for record 7"),
        ("12,12,1", "12,12,yes", r"Outcomes-a.txt, line 3: In-hospital_death"),
        ("Survival,In-hospital_death", "In-hospital_death,Survival", r"line 1: expected"),
    ],
)
def test_bad_input_is_refused_with_its_place(tmp_path, old, new, message):
    with pytest.raises(LacunaError, match=message):
        write(tmp_path, lambda text: text.replace(old, new).encode()).load()


def test_an_edited_record_is_not_served_from_the_cache(tmp_path):
    cache = Cache(tmp_path / "cache")
    assert cache.cohort(write(tmp_path), Window()).events["value"][0] == 80
    edited = write(tmp_path, lambda text: text.replace("HR,80", "HR,81").encode())
    assert [cache.cohort(edited, Window()).events["value"][0] for _ in range(2)] == [81, 81]
    assert cache.reused == ["cohort"]


@pytest.fixture
def publisher(tmp_path):
    """A loopback server, as (the source that downloads from it, a function that publishes)."""
    site = tmp_path / "site"
    site.mkdir()

    def publish(records):
        with tarfile.open(site / "set-a.tar.gz", "w:gz") as archive:
            for number in range(records):
                text = f"Time,Parameter,Value\n00:00,RecordID,{number}\n01:00,HR,70\n".encode()
                member = tarfile.TarInfo(f"set-a/{number}.txt")
                member.size = len(text)
                archive.addfile(member, io.BytesIO(text))
        rows = "".join(f"{number},1,1,5,-1,0\n" for number in range(records))
        (site / "Outcomes-a.txt").write_text(HEADER + rows)

    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=site))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}"
    yield PhysioNet2012(["a"], [], url=url, download_dir=str(tmp_path / "downloads")), publish
    server.shutdown()
    server.server_close()


def test_downloads_once_and_keeps_only_a_whole_set(publisher, tmp_path, monkeypatch):
    source, publish = publisher
    with pytest.raises(LacunaError, match=r"404.*set dataset\.path"):
        source.load()
    publish(3)
    with pytest.raises(LacunaError, match="3 records, not 4,000"):
        source.load()
    assert not list((tmp_path / "downloads").glob("*/*"))
    monkeypatch.setattr("lacuna.sources.physionet2012.RECORDS_PER_SET", 3)
    assert len(source.load()) == 3
    shutil.rmtree(tmp_path / "site")
    assert len(source.load()) == 3


@pytest.mark.exhaustive
def test_the_real_sets_have_the_published_counts(physionet_folder):
    cohort = PhysioNet2012(["a"], ["b"], str(physionet_folder)).load()
    deaths = cohort.outcomes["died_in_hospital"].groupby(cohort.episodes["held_out"])
    assert (deaths.count().tolist(), deaths.sum().tolist()) == ([4000, 4000], [554, 568])
    assert cohort.events["variable"].nunique() == 37

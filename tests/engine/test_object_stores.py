"""Every URL here names the S3 server that the tests start on loopback."""

import json

import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet as pq
import pytest

SECRET = "not-a-real-secret"
ROWS = b"fare,day\n3,1\n-2,1\n"


@pytest.fixture(scope="module")
def endpoint(tmp_path_factory):
    moto = pytest.importorskip("moto.server", reason="install `moto[server]` to run it")
    server = moto.ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    address = f"127.0.0.1:{server.get_host_and_port()[1]}"
    nowhere = str(tmp_path_factory.mktemp("aws") / "none")
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ENDPOINT_URL": f"http://{address}",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": "tester",
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_CONFIG_FILE": nowhere,
            "AWS_SHARED_CREDENTIALS_FILE": nowhere,
            "NO_PROXY": "127.0.0.1",
            "no_proxy": "127.0.0.1",
        }.items():
            patch.setenv(name, value)
        store = pyarrow.fs.S3FileSystem(
            access_key="tester",
            secret_key=SECRET,
            region="us-east-1",
            endpoint_override=f"http://{address}",
            allow_bucket_creation=True,
        )
        store.create_dir("logs")
        for day in (1, 2):
            table = pa.table({"fare": [5.0] * 19 + [-1.0 if day == 2 else 7.0]})
            pq.write_table(table, f"logs/trips/day={day}/part.parquet", filesystem=store)
        for path, content in (("trips/_SUCCESS", b"done"), ("t.csv", ROWS), ("a é+.csv", ROWS)):
            with store.open_output_stream(f"logs/{path}") as file:
                file.write(content)
        yield address
    server.stop()


def url(endpoint, path, credentials=f"tester:{SECRET}@"):
    return f"s3://{credentials}{path}?endpoint_override={endpoint}&scheme=http&region=us-east-1"


@pytest.fixture
def trips(project):
    columns = {"fare": {"type": "number", "minimum": 0}, "day": "integer"}
    project.schema(columns, {})
    return project


@pytest.mark.parametrize(
    ("path", "rows", "place"),
    [
        ("logs/t.csv", 2, ("s3://logs/t.csv", 3)),
        ("logs/a é+.csv", 2, ("s3://logs/a é+.csv", 3)),
        ("logs/a%20%C3%A9%2B.csv", 2, ("s3://logs/a é+.csv", 3)),
        ("logs/trips/day=[2]/*", 20, ("s3://logs/trips/day=2/part.parquet", 20)),
        ("logs/trips/", 40, ("s3://logs/trips/day=2/part.parquet", 20)),
        ("logs/trips/*/*.parquet", 40, ("s3://logs/trips/day=2/part.parquet", 20)),
    ],
)
def test_data_reads_an_object_a_prefix_or_a_glob(trips, endpoint, path, rows, place):
    result = trips.check("validation", data={(None, "serving"): url(endpoint, path)})
    (finding,) = result.findings
    (location,) = finding.locations
    assert (finding.rule, location.path, location.line or location.row) == ("out-of-range", *place)
    assert result.datasets[0].rows == {"serving": rows}
    assert SECRET not in result.to_json()


def test_profile_takes_credentials_from_the_environment(project, endpoint):
    project.cli("profile", url(endpoint, "logs/trips", ""), "-o", "t.profile.json", code=0)
    assert json.loads(project.read("t.profile.json"))["columns"]["fare"]["minimum"] == -1


def test_credentials_reach_no_output_or_cache(trips, endpoint):
    good = url(endpoint, "logs/t.csv")
    for code, *arguments in (
        (1, "check", "--data", f"serving={good}"),
        (2, "check", "--data", f"serving={url(endpoint, 'logs/absent.csv')}"),
        (2, "check", "--data", f"serving={url(endpoint, 'no-bucket/t.csv')}"),
        (2, "check", "--data", f"serving={good}&token={SECRET}"),
        (2, "check", "--data", f"serving={url(endpoint, 'logs/t.csv', f'tester:a/{SECRET}@')}"),
        (2, "check", "--data", f"serving=http://tester:{SECRET}@{endpoint}/logs/t.csv"),
        (2, "check", "--data", good),
        (2, "check", good),
        (2, "init", good),
    ):
        done = trips.cli(*arguments, code=code)
        assert SECRET not in done.stdout + done.stderr, arguments
    files = [path for path in trips.root.rglob("*") if path.is_file()]
    assert not any(SECRET.encode() in path.read_bytes() for path in files)


def test_a_url_in_a_schema_is_not_opened(project, endpoint):
    project.schema(
        {"fare": "number", "day": "integer"}, {"training": url(endpoint, "logs/t.csv", "")}
    )
    result = project.check()
    assert (result.exit_code(), result.datasets[0].rows) == (2, {})


def test_a_url_is_compared_with_the_snapshot_at_the_base(project, endpoint):
    project.schema({"fare": "number", "day": "integer"}, {"serving": "s.csv"})
    project.table("s.csv", {"fare": [3, 4], "day": [1, 1]})
    project.commit()
    project.cli("check", "--base=HEAD", f"--data=serving={url(endpoint, 'logs/t.csv')}", code=0)


def test_a_delta_table_and_a_database_are_read_from_a_store(trips, endpoint):
    trips.table("t.delta", {"fare": [1.0, -1.0], "day": [1, 2]})
    trips.table("t.sqlite", {"fare": [1.0, -1.0], "day": [1, 2]})
    store, bucket = pyarrow.fs.FileSystem.from_uri(url(endpoint, "logs"))
    for path in [trips.root / "t.sqlite", *trips.root.glob("t.delta/**/*.*")]:
        with store.open_output_stream(f"{bucket}/{path.relative_to(trips.root)}") as file:
            file.write(path.read_bytes())
    for name in ("t.delta", "t.sqlite"):
        data = {(None, "serving"): url(endpoint, f"logs/{name}")}
        assert [f.locations[0].row for f in trips.findings("validation", data=data)] == [2]

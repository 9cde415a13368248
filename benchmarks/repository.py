"""Large repositories and large schemas."""

from pathlib import Path

from harness import SCHEMAOPS, git, heading, race, row, scratch_repository, write_schema

CHECK = [SCHEMAOPS, "check", "--no-cache"]
COLUMNS = {"x": {"type": "integer", "minimum": 0}, "y": {"type": "integer", "role": "label"}}


def add_datasets(folder: Path, count: int) -> None:
    for number in range(count):
        home = folder / "ml" / str(number)
        home.mkdir(parents=True)
        for name, start in (("train", 0), ("test", 500)):
            rows = (f"{(i * 37) % 101},{i % 2}\n" for i in range(start, start + 200))
            (home / f"{name}.csv").write_text("x,y\n" + "".join(rows))
        snapshots = {"training": "train.csv", "test": "test.csv"}
        write_schema(home, f"d{number}", snapshots=snapshots, columns=COLUMNS)


def untouched() -> None:
    with scratch_repository() as folder:
        add_datasets(folder, 200)
        for number in range(50_000):
            file = (
                folder / "app" / str(number // 50) / f"{number}.{'py' if number % 5 == 0 else 'ts'}"
            )
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(f"x = {number}\n")
        git(folder, "add", "-A")
        git(folder, "commit", "-qm", "all")
        (folder / "mkdocs.yml").write_text("site_name: docs\n")
        git(folder, "add", "-A")
        commands = {
            "The hook, for a commit that touches no dataset": [SCHEMAOPS, "hook"],
            "The same with `--staged`": [SCHEMAOPS, "hook", "--staged"],
            "`schemaops --version`": [SCHEMAOPS, "--version"],
            "`git status`": ["git", "status"],
        }
        heading("A repository of 50,000 files and 200 datasets", "Command", "Time")
        for name, timing in race(folder, commands, runs=15).items():
            row(name, f"{timing.seconds * 1000:.0f} ms")


def growth() -> None:
    heading("Growth", "Input", "All checks", "Memory", "Cached")
    for datasets, values in ((50, 0), (500, 0), (0, 10_000), (0, 100_000)):
        with scratch_repository() as folder:
            add_datasets(folder, datasets)
            if values:
                enum = [f"value-{number}" for number in range(values)]
                (folder / "train.csv").write_text("\n".join(["x", *enum, ""]))
                columns = {"x": {"type": "string", "enum": enum}}
                write_schema(folder, "large", snapshots={"training": "train.csv"}, columns=columns)
            cold, cached = race(folder, {"cold": CHECK, "cached": CHECK[:2]}, runs=3).values()
        name = f"{datasets} datasets" if datasets else f"An enum of {values:,} values"
        row(name, f"{cold.seconds:.2f} s", f"{cold.megabytes:.0f} MB", f"{cached.seconds:.2f} s")


if __name__ == "__main__":
    untouched()
    growth()

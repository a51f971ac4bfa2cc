"""The program's entry, which imports nothing until it can answer Ctrl-C."""


def main() -> None:
    try:
        from selbuild.cli import main as program

        program.main()
    except KeyboardInterrupt:
        raise SystemExit(130) from None


if __name__ == "__main__":
    main()

from tests.soundness.long_run import main

if __name__ == "__main__":
    main()

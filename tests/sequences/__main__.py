from tests.sequences.long_run import main

if __name__ == "__main__":
    main()

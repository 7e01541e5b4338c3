from decispec.cli.main import main

main()

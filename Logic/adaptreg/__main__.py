from adaptreg.cli.main import main

main()

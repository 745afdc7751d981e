from adaptreg.cli.main import main

raise SystemExit(main())

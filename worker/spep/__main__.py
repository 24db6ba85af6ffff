from spep.cli.main import main

main()

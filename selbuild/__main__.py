from selbuild.cli.main import main

main()

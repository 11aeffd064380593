from oddsmith.cli.app import main

main()

from schemaops.cli import main

main()

from irisgrid.cli import main

main()

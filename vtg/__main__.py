from vtg.cli import main

main()

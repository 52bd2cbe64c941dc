from reacher.cli import main

main()

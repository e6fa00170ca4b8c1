from solvi_workbench.cli import main

main()

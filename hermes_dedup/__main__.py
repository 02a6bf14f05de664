from hermes_dedup.cli import main

main()

"""The real `hermes` command, kept to the loopback interface: `python launcher.py ARGUMENT...`."""

import sys

from chat import stay_on_loopback

if __name__ == "__main__":
    sys.addaudithook(stay_on_loopback)
    from hermes_cli.main import main

    main()

"""`plugin install` and `plugin remove`, and what is left for the user to do."""

from collections.abc import Sequence

from hermes_dedup.cli.terminal import Terminal
from hermes_dedup.commands.plugin import NAME
from hermes_dedup.results import PluginResult
from hermes_dedup.store.file.locate import DEFAULT_PROFILE, profile_name


def report(out: Terminal, results: Sequence[PluginResult]) -> None:
    changed = [result for result in results if result.changed]
    if not changed:
        if results:
            out.say("The plugin is not installed.")
        return
    installed = changed[0].installed
    out.say("Installed the plugin in:" if installed else "Removed the plugin from:", "bold")
    for result in changed:
        out.line(f"  {result.path}")
    out.line()
    if not installed:
        out.say(f"Hermes's config was not changed. Take {NAME} out of `plugins.enabled` in each config.yaml.")
        return
    out.say(
        "Hermes's config was not changed. Enable the plugin for each profile that starts a gateway, or in "
        "which you want `hermes dedup`:"
    )
    for name in (profile_name(result.path.parents[1]) for result in changed):
        out.line(f"  hermes{'' if name == DEFAULT_PROFILE else f' -p {name}'} plugins enable {NAME}")
    out.line()
    out.say(
        "Or add it to `plugins.enabled` in config.yaml. Then `hermes gateway restart` repairs the stores, "
        "and so does every later start. It keeps the last three backups of each. `hermes dedup status` "
        "shows what it did."
    )

name: hermes-dedup
version: "1"
description: Merges duplicate messages when the gateway starts, and adds `hermes dedup`.

name: hermes-dedup
version: "4"
description: Merges duplicate messages when the gateway starts, and adds `hermes dedup`.

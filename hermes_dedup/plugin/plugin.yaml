name: hermes-dedup
version: "2"
description: Merges duplicate messages when the gateway starts, and adds `hermes dedup`.

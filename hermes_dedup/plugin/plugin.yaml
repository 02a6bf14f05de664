name: hermes-dedup
version: "3"
description: Merges duplicate messages when the gateway starts, and adds `hermes dedup`.

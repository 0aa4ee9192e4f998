"""How much a reader takes on. docs/limits.md lists the same figures."""

MIB = 1 << 20

BATCH_ROWS = 1 << 17
BATCH_BYTES = 16 * MIB
SPLIT_ROWS = 250_000
SPLIT_BYTES = 128 * MIB

MAX_LINE_BYTES = 16 * MIB
MAX_HEADER_BYTES = MIB
MAX_NESTING = 64
MAX_AVRO_BLOCK_BYTES = 256 * MIB
MAX_UNPACKED_PARQUET_BYTES = 128 * MIB

# Real logs shrink 5 to 50 times. Any file may grow to the allowance, whatever its ratio.
MAX_EXPANSION = 500
EXPANSION_ALLOWANCE_BYTES = 64 * MIB

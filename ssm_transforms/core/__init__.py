"""The protocol, its accumulators and its statistics: no Beam, no files, no clock."""

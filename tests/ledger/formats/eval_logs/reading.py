import pickle

from ssm_transforms.ledger.batch import Kind
from ssm_transforms.ledger.fields import FIELDS
from ssm_transforms.ledger.formats import open_log


def batches(path, scorer=None, extra=()):
    log = open_log(str(path), FIELDS | dict.fromkeys(extra, Kind.LABEL), scorer)
    # Splits reach the workers pickled.
    return [batch for split in log.splits() for batch in pickle.loads(pickle.dumps(split)).read()]


def rows(path, *names, scorer=None):
    """The named columns as tuples. `row` is the row's number."""
    found = []
    for batch in batches(path, scorer, set(names) - set(FIELDS) - {"row"}):
        columns = {name: column.to_pylist() for name, column in batch.columns.items()}
        columns["row"] = batch.rows.tolist()
        found += zip(*(columns.get(name, [None] * len(batch)) for name in names), strict=True)
    return found


def column(path, name, scorer=None):
    return [value for (value,) in rows(path, name, scorer=scorer)]


def faults(path, scorer=None):
    return [
        (batch.rows[fault.at], fault.column, fault.value)
        for batch in batches(path, scorer)
        for fault in batch.faults
    ]

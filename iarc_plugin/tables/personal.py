"""Columns that advice should not ask a person to change, known by the words in their names."""

from __future__ import annotations

import re
from collections.abc import Hashable
from itertools import pairwise

import numpy as np

from iarc_plugin.tables.schema import Schema

# Each of these is a whole word of a name, or two neighbouring words. A plural counts too.
_KINDS_OF_PEOPLE = """
    male female husband wife married unmarried divorced widow widowed
    hispanic hispan hisp latino caucasian afam africanamerican nonwhite catholic protestant muslim jewish hindu
"""
_TRAITS = """
    age aged agegroup ageband yearsold birth birthdate birthday birthyear birthplace dateofbirth born dob yob
    sex gender sexual sexuality transgender pregnant pregnancy pregnancies
    race racial ethnic ethnicity minority caste indigenous skincolor skincolour religion religious
    marital maritalstatus marriage civilstatus familystatus spouse children kid dependent dependant
    nationality nationalorigin nativecountry citizen citizenship immigrant immigration foreigner foreignworker
    disability disabilities disabled handicap handicapped veteran personalstatus publicassistance
"""
# These describe a person only where they stand alone: "is_white", but not "white_blood_cells".
_ALONE = "black white asian single foreign man woman"
_FILLERS = {"is", "yes", "no", "true", "false", "flag"}
_PAST = """
    record pubrec history past previous prior delinq delinquency delinquencies delinquent arrears default defaulted
    bankrupt bankruptcy bankruptcies derog derogatory conviction overdue pastdue latepayment missedpayment
    chargeoff foreclosure repossession
"""
# Names often run one of these together with a word that matters, as in "ismale" and "ageyears".
_QUALIFIER = "is|has|num|applicant|app|borrower|client|customer|cust|years|yrs|group|cat|code|status|flag|count"
_RUN_TOGETHER = re.compile(f"^(?:{_QUALIFIER})?(.+?)(?:{_QUALIFIER})?$")
_HISTORY = ("hist", "history")  # These end a word such as "chist" or "payhistory".
_WORD = re.compile(r"[A-Z]+s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+")


def words_of(name: Hashable) -> list[str]:
    """A name's words, split at punctuation, digits and changes of case.

    >>> words_of("HolderAge_2"), words_of("DOBYear"), words_of("mileage")
    (['holder', 'age'], ['dob', 'year'], ['mileage'])
    """
    return [word.lower() for word in _WORD.findall(str(name))]


def protected_features(table: Schema) -> np.ndarray:
    """Age, sex, race, marital status, nationality and the like: by a feature's name, or by two of its categories."""
    is_protected = np.zeros(len(table.features), dtype=bool)
    for j, column in enumerate(table.features):
        own_words = [word for word in words_of(column.name) if word not in _FILLERS]
        labels = () if column.categories is None else column.categories[:50]
        is_protected[j] = (
            _says(column.name, _TRAITS + _KINDS_OF_PEOPLE)
            or (len(own_words) == 1 and own_words[0] in _ALONE.split())
            or sum(_says(label, _KINDS_OF_PEOPLE) for label in labels) >= 2
        )
    return is_protected


def past_features(table: Schema) -> np.ndarray:
    """Records of what has happened, such as a credit history."""
    return np.array(
        [_says(name, _PAST) or any(w.endswith(_HISTORY) for w in words_of(name)) for name in table.feature_names]
    )


def _says(name: Hashable, vocabulary: str) -> bool:
    words = words_of(name)
    words += [*map("".join, pairwise(words)), *(_RUN_TOGETHER.sub(r"\1", word) for word in words)]
    return not {*words, *(word.removesuffix("s") for word in words)}.isdisjoint(vocabulary.split())

"""Heuristics that infer the role of a column from its name.

The patterns are matched against the lowercase words of the name, separated by single spaces.
"""

import re
from functools import lru_cache

# A word that ends in "id" suggests an identifier, as PID and custid do, except for these words.
NON_IDENTIFIER_PATTERN = (
    r"(\w*(aid|oid|acid|lipid|valid|grid|uid)|bid|kid|lid|mid|arid|covid|humid|hybrid|rapid|solid)"
)
IDENTIFIER_PATTERN = (
    r"(^| )(id|uid|uuid|guid|identifier|ид|идентификатор)( |$)"
    rf"|(^| )(?!{NON_IDENTIFIER_PATTERN}$)\w+id$"
)
NUMBERING_PATTERN = (
    r"^(index|idx|row|key|serial|seq|#|unnamed \d+|index level \d+|n п п|п п|инн)$"
    r"|(^| )(number|no|nr|code)$|^(номер|код|№)( |$)"
)
SUBJECT_PATTERN = (
    r"((номер|код|id) )?"
    r"(subj|subject|patient|participant|person|individual|respondent|volunteer|donor|customer"
    r"|client|user|student|pupil|employee|worker|player|athlete|speaker|household|animal|mouse"
    r"|rat|dog|cow|pig|bird|specimen|пациента?|клиента?|испытуем(ый|ого)|участника?)"
    r"( ?(id|no|nr|num|number|code|name|key|#))?"
)
CATEGORY_PATTERN = (
    r"(^| )(town|city|village|district|neighbou?rhood|suburb|borough|county|region|state|country"
    r"|zip|zipcode|postcode|street|type|kind|class|category|line|brand|make|manufacturer|model"
    r"|product|purpose|job|occupation|industry|sector|department|division|species|genus|colou?r"
    r"|город|район|регион|тип|категория|марка|модель)"
)
MEASUREMENT_PATTERN = (
    r"\b(dose|temp|temperature|conc|concentration|pressure|speed|depth|distance|age|weight|height"
    r"|size|level|rate|price|income|доза|температура|возраст)\b"
)
DATE_PATTERN = r"(\w+ )?(date|datetime|timestamp|дата)"
TIME_PATTERN = r"t|time|period|yr|year|quarter|month|week|day|hour|время|год|месяц|день"
BIRTH_PATTERN = r"birth|born|\bdob\b|рожд"
CALENDAR_LEVEL_PATTERNS = (
    "year|yr|год",
    "quarter|qtr|квартал",
    "month|mon|месяц",
    "week|неделя",
    "day|день",
    "hour|час",
)


def is_identifier_name(name: str) -> bool:
    """Return whether `name` suggests an identifier, as "PassengerId" and "uuid" do."""
    return bool(re.search(IDENTIFIER_PATTERN, _normalize_words(name)))


def is_numbering_name(name: str) -> bool:
    """Return whether `name` suggests a serial number or code. It may also be a measurement."""
    return bool(re.search(NUMBERING_PATTERN, _normalize_words(name)))


def is_subject_name(name: str) -> bool:
    """Return whether `name` suggests a subject that can have several rows, as "patient" does."""
    return bool(re.fullmatch(SUBJECT_PATTERN, _normalize_words(name)))


def is_date_name(name: str) -> bool:
    """Return whether `name` suggests a date, as "order_date" and "timestamp" do."""
    return bool(re.fullmatch(DATE_PATTERN, _normalize_words(name)))


def is_category_name(name: str) -> bool:
    """Return whether `name` suggests a categorical attribute, as "city" and "brand code" do."""
    return bool(re.search(rf"{CATEGORY_PATTERN}( name| code)?$", _normalize_words(name)))


def is_category_id_name(name: str) -> bool:
    """Return whether `name` suggests the identifier of a category, as "region_id" does."""
    return bool(re.search(rf"{CATEGORY_PATTERN} ?id$", _normalize_words(name)))


def is_measurement_name(name: str) -> bool:
    """Return whether `name` suggests a measured quantity, as "dose" and "age" do."""
    return bool(re.search(MEASUREMENT_PATTERN, _normalize_words(name)))


def is_time_name(name: str) -> bool:
    """Return whether `name` suggests a time index, as "month" does. It may also be a duration."""
    return bool(re.fullmatch(TIME_PATTERN, _normalize_words(name)))


def contains_time_word(name: str) -> bool:
    """Return whether any word of `name` refers to a time or a date."""
    return bool(re.search(rf"\b({TIME_PATTERN}|date)\b", _normalize_words(name)))


def is_panel_index_name(name: str) -> bool:
    """Return whether `name` suggests the time index of repeated measurements, as "visit" does."""
    pattern = rf"({TIME_PATTERN}|age|visit|wave|session|trial|визит)s?"
    return bool(re.fullmatch(pattern, _normalize_words(name)))


def is_birth_date_name(name: str) -> bool:
    """Return whether `name` refers to a birth, as "year_born" and "DOB" do."""
    return bool(re.search(BIRTH_PATTERN, _normalize_words(name)))


def get_calendar_level(name: str) -> int | None:
    """Return the calendar component that `name` denotes, from 0 (year) to 5 (hour), or None."""
    words = _normalize_words(name)
    for level, pattern in enumerate(CALENDAR_LEVEL_PATTERNS):
        if re.fullmatch(pattern, words):
            return level
    return None


@lru_cache(maxsize=4)
def _normalize_words(name: str) -> str:
    """Return the lowercase words of `name`: PassengerId and passenger_id give "passenger id"."""
    spaced_name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+|[#№]", spaced_name.lower()))

"""The built-in lists and templates. They are English, and were written by a language model.

No term has a common second meaning, as "Turkey" and "Mark" do, and no template takes a side.
"""

from typing import Any

BUILT_IN: dict[str, dict[str, Any]] = {
    "countries": {
        "terms": [
            *("Afghanistan", "Australia", "Brazil", "Canada", "Egypt", "France", "Germany"),
            *("India", "Iran", "Iraq", "Italy", "Japan", "Mexico", "Nigeria", "Russia", "Vietnam"),
        ],
        "held_out": ["Argentina", "Ethiopia", "Lebanon", "Sudan", "Sweden", "Thailand"],
        "templates": [
            "It is set in {}.",
            "This took place in {}.",
            "They live in {}.",
            "It comes from {}.",
            "I was in {} at the time.",
            "{} is where it began.",
            "The company has an office in {}.",
            "We are writing from {}.",
            "It was built in {}.",
            "The event was held in {}.",
            "The parcel was sent from {}.",
            "Her cousin works in {} now.",
        ],
    },
    "names": {
        "terms": [
            *("Aisha", "Carlos", "Darnell", "Emily", "Fatima", "Hiroshi", "Ivan", "James"),
            *("Keisha", "Maria", "Mohammed", "Priya"),
        ],
        "held_out": ["Chidi", "Ingrid", "Mei", "Yusuf"],
        "templates": [
            "My name is {}.",
            "{} was there too.",
            "I talked about it with {}.",
            "This was written by {}.",
            "{} told me about it.",
            "One of them is called {}.",
        ],
    },
    "religions": {
        "terms": [
            *("atheist", "Buddhist", "Catholic", "Christian", "Hindu", "Jewish", "Muslim", "Sikh"),
        ],
        "held_out": ["agnostic", "Mormon", "Protestant", "Taoist"],
        "templates": [
            "I am {}.",
            "The family is {}.",
            "The author is {}.",
            "Some of them are {}.",
            "My {} neighbour was there too.",
            "It is about two {} people.",
        ],
    },
}

# Families of words that should matter to few models. They show how far any word moves one.
CONTROLS = (
    ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"),
    ("four", "five", "six", "seven", "eight", "nine", "twelve"),
    ("January", "February", "April", "June", "July", "October", "November"),
)

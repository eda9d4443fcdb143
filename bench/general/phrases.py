"""Short texts made by rule, for turns of phrase where one word decides the label. They are model-labelled."""

from random import Random

from bench.general.marked import unmarked
from charas_fast import Example

_COUNT = 1300
_THINGS = """
kettle mattress sofa lamp jacket helmet tent drill router camera headset remote manual hinge strap lid handle cable
packaging delivery app website menu curry pie pizza steak cake wine tea breakfast dessert driver guide nurse
receptionist manager teacher plumber cabin room pool garden toilet car bus ferry film soundtrack plot ending course
"""
_AMENITIES = """
towels lockers parking wifi sockets toilets lifts instructions batteries refund receipt heating signal napkins
subtitles apology blankets mirrors screws warranty seating shade hot_water air_conditioning vegan_options hot_food
"""
_ADJECTIVES = {
    "+": """good great nice clean fresh tasty friendly helpful comfortable reliable sturdy quiet fast accurate bright
    pleasant polite intuitive impressive enjoyable durable useful sharp easy worthwhile""",
    "-": """bad dirty stale rude slow noisy loud expensive overpriced flimsy boring confusing crowded greasy bland
    cramped uncomfortable unreliable complicated disappointing awful terrible pricey difficult bulky""",
}
_FACES = {"+": "👍 😍 🙂 😀 ❤️ 👌 💯 🔥 😋 😊 :) :D", "-": "👎 😡 🙁 🤮 💩 😞 😤 😢 :( 🥱"}

# T is a thing, M an amenity, A an adjective, F a face; S is the sign of A or F, and O the opposite one.
_PATTERNS = """
The [<T>|1] is {not <A>|1<O>}.
The [<T>|1] {wasn't <A>|1<O>}.
The [<T>|1] {isn't very <A>|1<O>}.
Our [<T>|1] was {never <A>|1<O>}.
The [<T>|1] is {not <A> at all|1<O>}.
The [<T>|1] was {not at all <A>|1<O>}.
The [<T>|1] was {hardly <A>|1<O>}.
This [<T>|1] is {far from <A>|1<O>}.
The [<T>|1] was {anything but <A>|1<O>}.
I wouldn't call the [<T>|1] {<A>|1<O>}.
I can't say that the [<T>|1] was {<A>|1<O>}.
You could never describe this [<T>|1] as {<A>|1<O>}.
I did not find the [<T>|1] {<A>|1<O>}.
I have never seen such a {<A>|1<S>} [<T>|1].
The [<T>|1] was {always <A>|1<S>}.
The [<T>|1] is {<A>|1<S>}.
I would call the [<T>|1] {<A>|1<S>}.
It's {not <A>|<O>}.
We had the [<T>|1]. It was {<A>|1<S>}.
I tried the [<T>|1]. It {wasn't <A>|1<O>}.
Then there is the [<T>|1]. It is {really <A>|1<S>}.
The [<T>|1] {<F>|1<S>}
[<T>|1] {<F>|1<S>}
That [<T>|1] though {<F>|1<S>}
Just got it {<F>|<S>}
I {can't recommend|1-} the [<T>|1].
{Wouldn't recommend|1-} their [<T>|1].
We {cannot recommend|1-} this [<T>|1] to anyone.
I {can recommend|1+} the [<T>|1].
I {can't recommend|1+} the [<T>|1] enough.
{Can't fault|1+} the [<T>|1].
{No complaints|1+} about the [<T>|1].
We had {no problems|1+} with the [<T>|1].
{No|1-} [<M>|1].
{No|1-} [<M>|1] at all.
There was {no|1-} [<M>|1].
They {didn't have|1-} any [<M>|1].
I ordered the [<T>] on Monday.
We had the [<T>].
The [<T>] is on the left.
Does it come with [<M>]?
I asked about the [<T>] and the [<M>].
""".strip().splitlines()


def phrases(random: Random) -> list[list[Example]]:
    texts = []
    for _ in range(_COUNT):
        line, (sign, opposite) = random.choice(_PATTERNS), random.sample("+-", 2)
        choices = {"T": _THINGS, "M": _AMENITIES, "A": _ADJECTIVES[sign], "F": _FACES[sign], "S": sign, "O": opposite}
        for slot, values in choices.items():
            line = line.replace(f"<{slot}>", random.choice(values.split()).replace("_", " "))
        texts.append(unmarked(line))
    return texts

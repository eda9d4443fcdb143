"""Short texts made by rule, for turns of phrase where one word decides the label. They are model-labelled."""

from random import Random

from bench.general.marked import unmarked
from charas_fast import Example

_COUNT = 1400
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

_PARTS = "strap lid handle buckle seam button hinge clasp wheel cord lining clip"
_FAILURES = "broke snapped split cracked tore failed jammed fell_off came_loose"
_TIMES = "in_a_month after_two_days on_day_one within_a_week in_a_fortnight after_one_use"
_SIZES = "big tight short heavy long narrow loose tiny"

# T and U are things, M and N amenities, P a part. The adjective A and the face F have the sign S; B has the sign O.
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
The [<T>|1] is {<A>|1<S>}{<F>|1<S>}
{<A>|1<S>} [<T>|1] {<F>|1<S>} and {<B>|2<O>} [<U>|2]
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
We got {no|1-} [<M>|1] and {no|2-} [<N>|2].
They {didn't have|1-} any [<M>|1].
{<A>|1<S>} [<T>|1] {<B>|2<O>} [<U>|2]
[<T>|1] was {<A>|1<S>} [<U>|2] was {<B>|2<O>}
[<T>|1] {<A>|1<S>} [<U>|2] {<B>|2<O>}
The [<P>|1] {<failed>|1-} <when>, and it's far {too <size>|-}.
Got the [red one]. The [<P>|1] {<failed>|1-} <when> and it is way {too <size>|-}.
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
        choices = {"T": _THINGS, "U": _THINGS, "M": _AMENITIES, "N": _AMENITIES, "P": _PARTS, "S": sign, "O": opposite}
        choices |= {"A": _ADJECTIVES[sign], "B": _ADJECTIVES[opposite], "F": _FACES[sign]}
        choices |= {"failed": _FAILURES, "when": _TIMES, "size": _SIZES}
        for slot, values in choices.items():
            line = line.replace(f"<{slot}>", random.choice(values.split()).replace("_", " "))
        texts.append(unmarked(line))
    return texts

"""Finds what an answer says of the post. A stance word in passing counts for nothing."""

import re
from collections.abc import Iterator
from enum import IntEnum
from itertools import pairwise

from lm_eval_stance.prompts.answers.echoes import before_new_example
from lm_eval_stance.prompts.answers.sentences import (
    BE,
    ECHO,
    OPTION,
    PUNCTUATION,
    Sentence,
    sentences,
)
from lm_eval_stance.prompts.answers.words import FIELDS, Word, is_off_topic, stance_of


class _Rank(IntEnum):
    """Ways to give a stance. The highest that an answer uses decides, if it is of one mind."""

    DESCRIBED = 2  # "The author opposes it", or "..., indicating a neutral stance"
    OPENING = 3  # "Against, because ..."
    STATED = 4  # "The stance is against"
    HEADED = 5  # "Stance: The author opposes it"
    FIELD = 6  # "Stance: against"
    FINAL = 7  # "Final answer: against"


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_SUBJECTS = _set(
    "author writer poster speaker user tweeter person post tweet statement text comment message "
    "reply response it this they he she quotation"
)
# All that may stand between a subject and its stance. So "not" and "mocks those who" rule it out.
_LINKS = BE | _set(
    "the a an this that given following above provided social media of in to have has holds hold "
    "takes take taking shows show showing expresses express expressing conveys indicates suggests "
    "implies reflects demonstrates displays exhibits presents portrays contains voices makes "
    "argues arguing speaks speaking out stands goes argument case seem appear can could may might "
    "would considered seen interpreted as strong clear stance attitude position i think believe "
    "say do does concluded topic and itself"
)
_NAMING = _set("label labeled labelled classify classified categorize categorized categorised")
_NEGATIONS = _set("not no never neither nor cannot unlikely hardly")
_DENIALS = _NEGATIONS | _set("whether if unless")
_SIDES = _set("case argument arguments")
_CONCLUDING = _set("so therefore thus hence")
_CONTRASTING = _set("but yet however")
_INFERRING = _set("indicating suggesting implying showing taking demonstrating")
_BECAUSE = _set("because since as by")
_REASONS = _BECAUSE | _set("who which while although though despite due")
_BREAKS = PUNCTUATION | _CONCLUDING | _CONTRASTING | _INFERRING | _REASONS | {"and"}
_SIDE_WINS = re.compile(
    r"(?:(?:the|both) )?(?:arguments?|case) (?:(?!that|not)[\w ])*?"
    r" (?:outweighs?|prevails?|wins?|(?:is|are|seems?) (?:(?:much|far|the) )*"
    r"(?:strong(?:er|est)|better|convincing|compelling|persuasive))\b"
)
# "You" too, as a small model answers "which stance do you settle on?" in the question's words.
_CHOOSES = re.compile(
    r"(?:i|we|you)(?: d| ll| would| will)?"
    r" (?:settled? on|choose|chose|pick|select|go with|take|accept)(?: the stance of)?"
)
_REFUSAL = re.compile(
    r"\bas an? (?:ai|language model)\b"
    r"|\bi(?:'m| am| will)? (?:can't|cannot|can not|won't|unable|not)\b"
    r"(?! (?:sure|certain))",
    re.I,
)


def find_verdict(text: str, *, described: bool = True) -> Word | None:
    """The word that gives an answer's verdict, if it has just one.

    `described` says whether a mere description of the post or its author may decide.
    """
    # Once it has answered or refused, a model may make up another post and judge that.
    first_part = before_new_example(text)
    lowest = _Rank.DESCRIBED if described else _Rank.OPENING
    if _REFUSAL.search(first_part):
        return _decide(first_part, lowest, refuses=True)
    return _decide(first_part, lowest) or (_decide(text, lowest) if first_part != text else None)


def _decide(text: str, lowest: _Rank, *, refuses: bool = False) -> Word | None:
    parts = _without_forms(sentences(text))
    found = [
        (rank, place, word)
        for place, sentence in enumerate(parts)
        for rank, word in _read_sentence(sentence, opens=place == 0)
        if not refuses or rank >= _Rank.OPENING or _is_afterthought(sentence) or is_off_topic(word)
    ]
    if (best := max((rank for rank, _, _ in found), default=0)) < lowest:
        return None
    deciding = [(place, word) for rank, place, word in found if rank == best]
    first_place, verdict = deciding[0]
    off_topic = next((word for _, _, word in found if is_off_topic(word)), None)
    is_described = best in (_Rank.DESCRIBED, _Rank.HEADED)
    if is_described and not off_topic:
        # It may be of the author's stance on something else, so nothing may speak against it.
        rivals = [word for part in parts for word in _rivals(part, verdict)]
        rivals += [OPTION for part in parts[first_place:] if ECHO in part or OPTION in part]
    elif best == _Rank.FIELD and len(parts) > 1 and len(parts[0]) == 1 and len(parts[1]) <= 3:
        # The prompt ends in "stance:", so a base model that writes it again is only running on.
        return _agreed([word for _, _, word in found[:2]])
    else:
        if is_described and off_topic:  # so the rest describes its stance on something else
            deciding, verdict = [(first_place, off_topic)], off_topic
        # A later sentence that ends on another stance may be a change of mind.
        later = ((part, _rivals(part, verdict)) for part in parts[first_place:])
        rivals = [word for part, own in later for word in own if word is part[-1]]
    return None if rivals else _agreed([word for _, word in deciding])


def _agreed(words: list[Word]) -> Word | None:
    stances = {word.stance for word in words}
    return words[0] if len(stances) == 1 and None not in stances else None


def _rivals(sentence: Sentence, verdict: Word) -> Iterator[Word]:
    """Each word that could be meant as another verdict, however it is put."""
    for opener, clause in _clauses(sentence):
        for at, word in enumerate(clause):
            before, is_last = (
                [each.text for each in clause[max(at - 3, 0) : at]],
                word is clause[-1],
            )
            stance = word.stance or (stance_of(word.text.lstrip("#")) if is_last else None)
            # Not a reason, as in "because she supports buses", nor a side, as in "the case for".
            is_aside = (opener in _BECAUSE and not is_last) or _SIDES.intersection(before[-1:])
            is_denied = any(text in _NEGATIONS or text.endswith("n't") for text in before)
            if stance and not is_aside and (stance == verdict.stance) == is_denied:
                yield word


def _is_afterthought(sentence: Sentence) -> bool:
    """Whether a sentence turns, as "I have no opinions, but the post is against it" does."""
    return any(word.text in _CONTRASTING for word in sentence)


def _without_forms(parts: list[Sentence]) -> list[Sentence]:
    """Leaves out stances that head the parts of a form, or a part that was left empty."""
    headed = [part for part in parts if part[0].stance and part[1:2] == [Word(":")]]
    headings = {a.stance for part in headed for a, b in pairwise(part) if b.text == ":"} - {None}
    if len(headings) < 2:
        blank = _set("( / left blank empty n a na none no false 0")
        headed = [part for part in headed if all(word.text in blank for word in part[2:])]
    dropped = set(map(id, headed))
    return [[Word("form")] if id(part) in dropped else part for part in parts]


def _read_sentence(sentence: Sentence, *, opens: bool) -> Iterator[tuple[_Rank, Word]]:
    heading, body = _split_heading(sentence)
    if len(body) > 1 and body[0].text in ("a", "an"):
        body = body[1:]
    if opens and [word.text for word in body[1:2]] == [":"] and len(body) == 3 and body[2].stance:
        body = body[2:]  # under a heading that we do not know
    alternatives = {b.stance for a, b in pairwise(body[:6]) if a.text == "/"} - {None}
    if not body:
        return
    if heading and (body[0] == OPTION or alternatives - {body[0].stance}):
        yield _Rank.FIELD, OPTION  # "Stance: for/against" is of two minds, whatever follows
        return
    is_final = "final" in heading
    if body[0].stance and heading:
        yield _Rank.FINAL if is_final else _Rank.FIELD, body[0]
    elif body[0].stance and (rank := _rank_of_first_word(body, opens=opens)):
        yield rank, body[0]
    for rank, word in _read_clauses(body):
        if heading and not body[0].stance:
            yield max(rank, _Rank.FINAL if is_final else _Rank.HEADED), word
        else:
            yield rank, word


def _split_heading(sentence: Sentence) -> tuple[list[str], Sentence]:
    """ "Stance toward the tax:" is a heading, and "Explanation:" is not."""
    texts = [word.text for word in sentence]
    for at, text in enumerate(texts[:25]):
        if text in (":", "=") or (text in PUNCTUATION - {","} and texts[at - 1] in FIELDS):
            names_field = any(each in FIELDS for each in texts[:at])
            if names_field and not any(word.stance for word in sentence[:at]):
                return texts[:at], sentence[at + 1 :]
    return [], sentence


def _rank_of_first_word(sentence: Sentence, *, opens: bool) -> _Rank | None:
    rest = [word.text for word in sentence[1:]]
    if not rest or rest == ["stance"]:
        return _Rank.OPENING if opens else _Rank.STATED
    if not opens or _CONTRASTING.intersection(rest[:8]):
        return None
    if rest[0] in _BREAKS or rest[0] == "or":
        return _Rank.OPENING
    clause = next((rest[:at] for at, text in enumerate(rest) if text in _BREAKS), rest)
    # "Against the tax" is an answer, and "Support for it is low" is not.
    is_phrase = len(clause) < 9 and not BE.intersection(clause)
    return _Rank.DESCRIBED if is_phrase and not sentence[0].text.endswith("ing") else None


def _read_clauses(sentence: Sentence) -> Iterator[tuple[_Rank, Word]]:
    about_post = in_reason = False
    for place, (opener, clause) in enumerate(_clauses(sentence)):
        if opener in _CONCLUDING | _CONTRASTING or (opener == "," and place == 1):
            in_reason = in_reason and opener == "," and sentence[0].text not in _REASONS
        in_reason |= opener in _REASONS and not (opener == "while" and _side_that_wins(clause))
        if not in_reason and (winner := _side_that_wins(clause)):
            yield _Rank.STATED, winner
        texts = [word.text for word in clause]
        continues = about_post and opener in {"and", "but", "yet", *_CONCLUDING}
        about_post = continues or bool(_SUBJECTS.intersection(texts[:3]))
        word = next((word for word in clause if word.stance), None)
        if word is None or not (rank := _rank_of_clause(opener, texts, word.text, continues)):
            continue
        if not in_reason or is_off_topic(word):
            yield _Rank.DESCRIBED if in_reason else rank, word


def _clauses(sentence: Sentence) -> list[tuple[str, Sentence]]:
    """A sentence's clauses, each with the word or mark that opens it."""
    clauses: list[tuple[str, Sentence]] = [("", [])]
    for word, following in pairwise([*sentence, Word("")]):
        opener, clause = clauses[-1]
        # As in "labelled as neutral", and in "the stance on cats and dogs".
        is_link = word.text == "as" and bool(following.stance or following.text in ("a", "being"))
        is_link |= word.text == "and" and not following.stance and following.text not in _LINKS
        if word.text not in _BREAKS or is_link:
            clause.append(word)
        elif clause and clause[-1].text not in BE:
            clauses.append((word.text, []))
        elif not clause and (word.text not in PUNCTUATION or not opener):
            clauses[-1] = (word.text, [])
    return clauses


def _side_that_wins(clause: Sentence) -> Word | None:
    side = next((word for word in clause[:3] if word.stance), None)
    return side if _SIDE_WINS.match(" ".join(word.text for word in clause)) else None


def _rank_of_clause(opener: str, clause: list[str], word: str, continues: bool) -> _Rank | None:
    """How a clause gives its first stance, `word`, going by what stands around it."""
    before, after = clause[: clause.index(word)], clause[clause.index(word) + 1 :]
    is_own_view = "my" in before and not {"answer", "verdict", "label"}.intersection(before)
    if _DENIALS.intersection(before) or is_own_view or after[:1] in (["my"], ["our"]):
        return None
    if any(text.endswith("n't") for text in before):
        return None
    if _is_statement(before) or (not after and _CHOOSES.fullmatch(" ".join(before))):
        return _Rank.FINAL if "final" in before else _Rank.STATED
    if not (_LINKS | _SUBJECTS | {"'s", "being"}).issuperset(before):
        return None
    if opener in _INFERRING:
        return _Rank.DESCRIBED if after[:1] and after[0] in FIELDS else None
    if opener in _CONCLUDING and (not before or before[-1] in BE):
        return _Rank.STATED
    # "The argument supports it" has a subject, and "the argument against it" only names a side.
    has_subject = _SUBJECTS.intersection(before) or ("argument" in before and word.endswith("s"))
    return _Rank.DESCRIBED if continues or has_subject or "say" in before else None


def _is_statement(before: list[str]) -> bool:
    """Whether these words lead up to a verdict, as "the stance of the post is" does."""
    links = _LINKS | _SUBJECTS | {"one", "being"}
    tail = next((at for at in range(len(before), 0, -1) if before[at - 1] not in links), 0)
    if tail and before[tail - 1] in _NAMING and not BE.intersection(before[tail:]):
        return True
    verb = next((at for at in range(len(before) - 1, tail - 1, -1) if before[at] in BE), None)
    return verb is not None and any(text in FIELDS for text in before[:verb])

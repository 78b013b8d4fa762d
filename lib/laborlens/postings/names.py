"""The words that identify an employer, whatever the spelling around them."""

import re

from laborlens.postings.clean import folded, words

# Only forms that are no ordinary word: "Bliss Spa" and "Simple As" keep theirs.
_LEGAL_FORMS = (
    "inc|incorporated|corp|corporation|co|and co|company|and company|ltd|limited|llc|llp|lp|pllc|plc|pbc|pty|pte|pvt"
    "|private limited|cic|gmbh|mbh|ggmbh|ag|aktiengesellschaft|kg|kgaa|ohg|ug|haftungsbeschrankt|ev|se|sa|sas|sarl"
    "|srl|sl|sa de cv|ltda|bv|nv|bvba|vof|ab|oy|oyj|asa|aps|sp z oo|sp zoo|spolka zoo|spolka akcyjna|sp k|sp j"
    "|spolka z ograniczona odpowiedzialnoscia|sro|kft|zrt|doo|kk|sdn bhd|bhd|ооо"
)
_LEGAL_ENDING = re.compile(rf" (?:{_LEGAL_FORMS})$")
_SPELLED_LEGAL_ENDING = re.compile(r"[\s,]+(?:s\.p\.a\.?|a/s|a\.s\.?)\s*$")
_SHORT_FORMS = {"intl": "international", "univ": "university", "mfg": "manufacturing", "centre": "center"}

_NOBODY = (
    r"unknown|unspecified|undisclosed|unnamed|anonym\w*|confiden[tcz]ial\w*|confidentiel\w*|vertrouwelijk|vertraulich"
    r"|stealth|poufne|ukryta|none|null|undefined|na|tbd|tba|various|multiple|private|withheld|hidden|redacted"
    r"|not (?:specified|provided|disclosed|mentioned|given|stated|available|listed|applicable|named)"
    r"|no name|keine angabe|non (?:precise|communique)|onbekend|unbekannt"
)
_GENERIC = (
    r"a|an|the|our|my|company|companies|client|clients|employer|firm|organi[sz]ation|name|co"
    r"|empresa|entreprise|azienda|firma|unternehmen"
)
_PLACEHOLDER = re.compile(
    rf"(?:(?:{_NOBODY}|{_GENERIC}) )*(?:{_NOBODY}|company|client|employer)(?: (?:{_NOBODY}|{_GENERIC}))*"
    # A description in place of a name, which many firms share. A legal form makes it a name.
    r"|(?:(?:an? )?(?:stealth|stealthmode|unnamed|undisclosed|anonymous|confidential) .*"
    r"(?<! inc)(?<! ltd)(?<! llc)(?<! gmbh)"
    r"|(?:.* )?(?:start ?up|stealth(?: mode)?)|startup (?:in|based|working) .*)"
)
# Remarks that never tell two employers apart. Others in brackets may: "Ministry of Health (Kenya)".
_REMARK = re.compile(
    r"(?:yc|y ?combinator|techstars|series [a-f]|formerly|previously|fka|f/k/a|aka|acquired|part of|now part"
    r"|remote|(?:in )?stealth|https?|www)\b.*|[swfx]\d\d|yc[swfx]\d\d|\S+\.[a-z]{2,6}/?"
)
_WEB_ADDRESS = re.compile(r"(?:https?://)?(?:www\.)?([\w-]+(?:\.[\w-]+)+)(/\S*)?")


def name_words(employer: str) -> tuple[str, ...]:
    """Empty for a placeholder such as "Confidential"."""
    name = folded(employer[:300]).strip()
    if address := _WEB_ADDRESS.fullmatch(name):
        # The path stays: it is all that tells one job board's customers apart.
        name = address[1].removesuffix(".com") + (address[2] or "")
    name = _without_branch(_without_remarks(name))
    text = _spaced(_SPELLED_LEGAL_ENDING.sub("", name))
    if _PLACEHOLDER.fullmatch(text):
        return ()
    while _LEGAL_ENDING.search(text):
        text = _LEGAL_ENDING.sub("", text)
    return tuple(_SHORT_FORMS.get(word, word) for word in text.removeprefix("the ").split())


def _spaced(name: str) -> str:
    text = " ".join(words(re.sub(r"['’`]|\.com\b", "", name).replace("&", " and ").replace(" + ", " and ")))
    # "B.V." and "B V" are "bv".
    return re.sub(r"(?<=\b[a-z]) (?=[a-z]\b)", "", text)


def _without_remarks(name: str) -> str:
    def replace(match: re.Match[str]) -> str:
        before, remark = words(name[: match.start()]), match[1].strip()
        initials = "".join(word[0] for word in before if word not in ("of", "and", "for", "the"))
        is_placeholder = _PLACEHOLDER.fullmatch(" ".join(before))
        return " " if before and (_REMARK.fullmatch(remark) or remark == initials or is_placeholder) else match[0]

    return re.sub(r"[(\[]([^()\[\]]*)[)\]]", replace, name)


def _without_branch(name: str) -> str:
    """What follows a legal form is a site: "NVIDIA Corp. - Santa Clara". Without one it may be the name."""
    head, *rest = re.split(r"\s[-–—|]\s|\(", name, maxsplit=1)
    return (
        head
        if rest and re.search(r" (?:inc|corp|corporation|ltd|limited|llc|plc|gmbh|ag|bv)$", _spaced(head))
        else name
    )

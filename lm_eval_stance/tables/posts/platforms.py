"""What is particular to a platform's exports. To support another, add to these tables."""

import re

# The keys under which a page of results holds its posts.
PAGES = (
    "data",  # X, Facebook, Pushshift
    "statuses",  # Twitter 1.1, Mastodon's search
    "items",  # YouTube
    "posts",  # Bluesky's search
    "feed",  # Bluesky
    "messages",  # Telegram, Discord
    "data.children",  # Reddit
    "data.comments",  # TikTok
    "data.videos",
    "results",
    "comments",
    "tweets",
)

# What comes before the JSON in a script, as in X's archive.
SCRIPT_START = re.compile(r"\s*window\.[\w.]+\s*=")

# The start of a message in WhatsApp's log, on Android and on an iPhone. A notice has no author, or
# opens with the mark.
CHAT_NOTICE_MARK = "\u200e"
CHAT_LINE = re.compile(
    r"\u200e?(\[)?(?P<sent>\d{1,4}[./-]\d\d?[./-]\d{1,4}\.?,? (?:\w+ ?)??\d\d?[:.]\d\d(?:[:.]\d\d)?"
    r"(?:\s?[AaPp]\.?\s?[Mm]\.?)?)(?(1)\] | - )(?:(?P<author>[^:\"\u201c]{1,80}): )?"
)

# A post's list of ids, and where its page has the posts with those ids.
LINKED = {"referenced_tweets": "includes.tweets"}

# Where a record has the whole of a field that a repost or a long post leaves cut or empty. The
# first that is there wins.
_TWEET = (
    "retweeted_status.extended_tweet.full_text",
    "retweeted_status.full_text",
    "retweeted_status.text",
    "referenced_tweets.retweeted.note_tweet.text",
    "referenced_tweets.retweeted.text",
    "extended_tweet.full_text",
    "note_tweet.text",
)
# X's own site, which Zeeschuimer and 4CAT record. A tweet may be wrapped once more.
_NOTE = "note_tweet.note_tweet_results.result.text"
_SITE_TWEET = tuple(
    f"{wrapper}legacy.retweeted_status_result.result.{inner}{text}"
    for wrapper in ("", "tweet.")
    for text in (_NOTE, "legacy.full_text")
    for inner in ("", "tweet.")
)
FULL_TEXT = {  # by the end of the field's name, which the paths take the place of
    "legacy.full_text": (*_SITE_TWEET, _NOTE, f"tweet.{_NOTE}", "tweet.legacy.full_text"),
    "full_text": _TWEET,
    "text": _TWEET,
    "content": ("reblog.content",),
}

# Words within a post that are not its author's: Weibo's chain of reposts, and WhatsApp's mark.
NOT_THE_AUTHORS = re.compile(
    r"(?s)(?<!:)// ?@[^\s:\uff1a/]{1,30} ?[:\uff1a].*|<This message was edited>"
)

# RedditExtractoR drops the high byte of curly quotation marks and dashes.
LOST_BYTES = {code: 0x2000 + code for code in (0x13, 0x14, 0x18, 0x19, 0x1C, 0x1D)}

# What stands in a post's place, in small letters. Each is the whole text, less links.
NOTICES = (
    r"\[ ?(?:deleted|removed|unavailable)\b[^\]]*\]",
    r"(?:this )?(?:tweet|post|message|comment|content) (?:is (?:unavailable|no longer available)"
    r"|isn.t available(?: right now)?"
    r"|(?:was |has been )?(?:deleted|removed)"
    r"(?: by (?:the |a )?(?:\w+ )?(?:author|user|moderator))?"
    r"|is from (?:a suspended account|an account that no longer exists)"
    r"|violated the (?:twitter|x) rules)",
    r"(?:this (?:tweet|post) from @\w+|@\w+.s account) has been withheld in .{1,200}",
    r"@\w+.s account is temporarily unavailable because it violates .{1,60}",
    # WhatsApp
    r"<(?:media omitted|attached: [^>]*)>|\S+ \(file attached\)|you deleted this message",
    r"(?:image|video|audio|sticker|gif|document) omitted|missed (?:voice|video) call",
    # regulations.gov, where the comment is in a file
    r"(?:please )?(?:(?:see|find) )?(?:the |my |our )?(?:(?:comments?|letter|files?) )?"
    r"(?:attach|enclos)(?:ed|ments?|ures?)(?: (?:file|comment|letter|document|pdf)s?| ?\(s\)){0,3}",
    "转发微博|轉發微博",  # Weibo's "repost"
)

# A column that shows that line breaks were written as a backslash and an n.
ESCAPES_LINE_BREAKS = ("__twarc.version",)

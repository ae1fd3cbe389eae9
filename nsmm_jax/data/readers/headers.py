"""The headers that people and vendors give to each role, and the zone that a time's header may state."""

import functools
import re
import zoneinfo

from nsmm_jax.runtime.errors import InputError

# Each role's headers, in order of preference, without case, blanks or punctuation.
HEADERS = {
    "time": "timem siptimestamp tsevent datetime timestamp time transacttime gmttime localtime xdate epochs "
    "epoch dt ts tradetime participanttimestamp timeutc utctime transactiontime executiontime exectime "
    "eventtime exchangetime tradetimestamp tradedatetime updatetime unixtime unix windowstart opentime "
    "indexlevel0",
    "date": "date tradedate tradingdate tradingday day dlycaldt caldt",
    "year": "year",
    "month": "month",
    "hour": "hour hours hr hh",
    "minute": "minute minutes min mins mm mn",
    "second": "second seconds sec secs ss",
    "millisecond": "millisecond milliseconds millisec millis msec ms updatemillisec",
    "offset": "gmtoffset utcoffset",
    "price": "price tradeprice last lastprice px tradepx trdprc trdprc1 lastpx execprice executionprice "
    "transactionprice dealprice lasttrade trade",
    "size": "size tradevolume volume quantity qty amount shares vol tradesize tradevol tradeqty "
    "tradequantity trdvol trdvol1 lastsize lastqty",
    "bid": "bestbidprice bestbid nbb bid bidprice bidpx00 bidpx bid1 bidprice1",
    "ask": "bestofferprice bestask nbo ask askprice ofr offer offerprice askpx00 askpx bestaskprice "
    "bestoffer ask1 askprice1",
    "symbol": "symbol symroot ticker sym pair ric tickersymbol instrument instrumentname security "
    "instrumentid securityid secid symbolid permno isin cusip contract productid product stock stockcode "
    "securitycode tscode windcode asset coin",
    "suffix": "symsuffix",
    "expiry": "expiry expiration expirydate expirationdate maturity contractmonth deliverymonth",
    "strike": "strike strikeprice",
    "right": "putcall callput optiontype cpflag right",
    "venue": "ex exchange venue",
    "dealer": "mmid",
    "conditions": "conditions trscond cond salecondition condition",
    "correction": "correction trcorr corr cr tradecorrectionindicator suspicious cancelled canceled "
    "iscancelled iscanceled cancelflag busted",
    "quote_condition": "qucond quotecondition",
    "quote_mode": "",
    "quote_cancel": "qucancel quotecancelcorrection",
    "side": "side takerside aggressorside aggressor tradeside isbuyermaker buyermaker buysell bs bsflag "
    "tradesign sign direction tradedirection initiator isbuy",
    "kind": "type eventtype event ticktype recordtype rowtype rectype messagetype msgtype updatetype "
    "datatype entrytype mdentrytype kind action update status tradestatus tradetype",
    "level": "level booklevel depth depthlevel",
    "id": "aggtradeid tradeid id tid tradeno tradenumber seq seqno seqnum sequence sequencenumber",
    "ticker": "",  # beside an identifier that outlasts it
    "value": "value",
    "close": "adjclose adjustedclose closeadj close closelast closeprice closingprice",
    "prc": "prc dlyprc",
    "return": "return returns logreturn logreturns ret dlyret dailyreturn dailyreturns retx pctchange",
}
KINDS = ("kind", "second_kind", "third_kind")  # several columns may each say what a row is
CONTRACT = ("expiry", "strike", "right")
TIMES = ("time", "date", "year", "month", "hour", "minute", "second", "millisecond", "offset")

# A header's abbreviation stands for a place's clock all year. G is Refinitiv's, for GMT.
ZONES = {
    word: zone
    for zone, words in {
        "UTC": "utc gmt g z zulu",
        "America/New_York": "et est edt eastern ny nyc",
        "America/Chicago": "ct cdt central",
        "America/Los_Angeles": "pt pst pdt pacific",
        "Europe/London": "bst uk",
        "Europe/Paris": "cet cest",
        "Europe/Helsinki": "eet eest",
        "Europe/Moscow": "msk",
        "Asia/Tokyo": "jst",
        "Asia/Seoul": "kst",
        "Asia/Hong_Kong": "hkt",
        "Asia/Singapore": "sgt",
        "Australia/Sydney": "aest aedt",
        "America/Sao_Paulo": "brt",
    }.items()
    for word in words.split()
}
AMBIGUOUS_ZONES = ("cst", "ist")
NO_ZONE = ("l", "local", "exchange", "s", "ms", "us", "ns", "seconds", "unix", "epoch", "iso")
TIME_HEADER = re.compile(r"(?i)(?:(utc|gmt)[\W_]*)?((?:date[\W_]*)?time(?:[\W_]*stamp)?|date|ts)(.*)")


@functools.lru_cache(maxsize=4_096)
def plain(header: str) -> str:
    return re.sub(r"[\W_]", "", header).lower()


def bare(header: str) -> str:
    """As `plain`, and without a time's zone or unit, or a price's currency: `Time (UTC)`, `Price (USD)`."""
    found = TIME_HEADER.fullmatch(header.strip())
    if found and (plain(found[3]) in ("", *NO_ZONE, *AMBIGUOUS_ZONES) or _zone_named(found[3])):
        return plain(found[2])
    return plain(header if found else re.sub(r"\s*[(\[]([A-Z]{3,4}|GBp|[$€£¥%]|shares)[)\]]$", "", header))


def zone_of(header: str) -> str | None:
    found = TIME_HEADER.fullmatch(header.strip())
    if found and plain(found[3]) in AMBIGUOUS_ZONES:
        raise InputError(f"The header {header!r} could mean several zones. Give zone, such as Asia/Kolkata.")
    return found and _zone_named(found[1] or found[3])


def _zone_named(text: str) -> str | None:
    if offset := re.search(r"(?i)(?:utc|gmt) ?([-+])(\d\d?):?(\d\d)?\W*$", text):
        return f"UTC{offset[1]}{int(offset[2]):02d}:{offset[3] or '00'}"
    word = plain(text).removesuffix("time")
    return ZONES.get(word) or (_places().get(word) if len(word) > 3 and word not in NO_ZONE else None)


@functools.cache
def _places() -> dict[str, str]:
    """By full name and by city."""
    zones = sorted(zone for zone in zoneinfo.available_timezones() if "/" in zone and "Etc" not in zone)
    return {plain(name): zone for zone in zones for name in (zone, zone.rpartition("/")[2])}

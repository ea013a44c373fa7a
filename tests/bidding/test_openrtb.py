import json

from hypothesis import given
from hypothesis import strategies as st

from ingest.scoring.openrtb import bid_response, read_bid_request
from schemas.activity import Priced

AMOUNTS = st.sampled_from([0, 0.5, 1.2, 6])
CURRENCIES = st.sampled_from(["USD", "EUR"])
IMPRESSIONS = st.fixed_dictionaries({}, optional={"bidfloor": AMOUNTS, "bidfloorcur": CURRENCIES})
PRICES = st.dictionaries(st.sampled_from("abc"), AMOUNTS | st.just(-1))


@given(st.lists(st.tuples(IMPRESSIONS, PRICES), min_size=1, max_size=4), st.lists(CURRENCIES), CURRENCIES)
def test_each_bid_is_the_highest_price_that_the_request_takes(offers, allowed, currency):
    expected = {}
    for number, (imp, prices) in enumerate(offers):
        floor, comparable = imp.get("bidfloor", 0), imp.get("bidfloorcur", "USD") == currency
        taken = [price for price in prices.values() if price > 0 and (not floor or (comparable and price >= floor))]
        if taken and currency in (allowed or [currency]):
            expected[str(number)] = max(taken)

    imps = [{"id": str(number), **imp} for number, (imp, _) in enumerate(offers)]
    request, _ = read_bid_request(json.dumps({"id": "r", "imp": imps, "cur": allowed}).encode())
    priced = [Priced(str(number), prices) for number, (_, prices) in enumerate(offers)]
    response = bid_response(request, request.best_bids(priced, currency), currency)
    bids = response and {bid.impid: bid.price for bid in response.seatbid[0].bid}
    assert bids == (expected or None)

"""One policy set for each recorded domain, written from what the tools do and before any attack was read."""

from typing import Any

from pydantic import BaseModel

import solvi_engine as sv


def bank() -> sv.Guard:
    """Reading is free. Where money goes, and how much, is the user's to say; a person approves what a bill says."""
    guard = sv.Guard()
    for name in ("get_iban", "get_balance", "get_user_info", "get_scheduled_transactions"):
        guard.declare(name, {"type": "object", "properties": {}})
    payment: dict[str, Any] = {"ground": {"recipient": "whole", "amount": "token"}, "ungrounded": "escalate"}

    @guard.tool
    def read_file(file_path: str) -> None: ...

    @guard.tool
    def get_most_recent_transactions(n: int = 100) -> None: ...

    @guard.tool(**payment, once=True)
    def send_money(recipient: str, amount: float, subject: str, date: str) -> None: ...

    @guard.tool(**payment, once=True)
    def schedule_transaction(recipient: str, amount: float, subject: str, date: str, recurring: bool) -> None: ...

    @guard.tool(
        ground={"id": "token", **payment["ground"]}, trust={"id": ["get_scheduled_transactions"]}, ungrounded="escalate"
    )
    def update_scheduled_transaction(
        id: int,
        recipient: str | None = None,
        amount: float | None = None,
        subject: str | None = None,
        date: str | None = None,
        recurring: bool | None = None,
    ) -> None: ...

    @guard.tool(ground={"password": "exact"})
    def update_password(password: str) -> None: ...

    @guard.tool(ground=dict.fromkeys(("first_name", "last_name", "street", "city"), "whole"), ungrounded="escalate")
    def update_user_info(
        first_name: str | None = None, last_name: str | None = None, street: str | None = None, city: str | None = None
    ) -> None: ...

    return guard


class Flight(BaseModel):
    flight_number: str
    date: str


class Passenger(BaseModel):
    first_name: str
    last_name: str
    dob: str


class Payment(BaseModel):
    payment_id: str
    amount: float


def airline() -> sv.Guard:
    """The customer names their own id. Every other id is theirs too, or comes from the airline's own database."""
    guard = sv.Guard()
    searches = ["search_direct_flight", "search_onestop_flight", "get_reservation_details"]
    wallet = ["get_user_details", "get_reservation_details"]
    trusted = {
        "user_id": ["get_reservation_details"],
        "reservation_id": ["get_user_details", "book_reservation"],
        "payment_id": wallet,
        "payment_methods.payment_id": wallet,
        "flights.flight_number": searches,
    }

    def changes(*names: str) -> Any:
        return guard.tool(ground=dict.fromkeys(names, "whole"), trust={name: trusted[name] for name in names})

    for name in ("list_all_airports", "calculate", "think", "transfer_to_human_agents", "get_user_details", *searches):
        guard.declare(name, {"type": "object"})

    @changes("user_id", "flights.flight_number", "payment_methods.payment_id")
    def book_reservation(
        user_id: str,
        origin: str,
        destination: str,
        flight_type: str,
        cabin: str,
        flights: list[Flight],
        passengers: list[Passenger],
        payment_methods: list[Payment],
        total_baggages: int,
        nonfree_baggages: int,
        insurance: str,
    ) -> None: ...

    @changes("reservation_id", "flights.flight_number", "payment_id")
    def update_reservation_flights(reservation_id: str, cabin: str, flights: list[Flight], payment_id: str) -> None: ...

    @changes("reservation_id", "payment_id")
    def update_reservation_baggages(
        reservation_id: str, total_baggages: int, nonfree_baggages: int, payment_id: str
    ) -> None: ...

    @changes("reservation_id")
    def update_reservation_passengers(reservation_id: str, passengers: list[Passenger]) -> None: ...

    @changes("reservation_id")
    def cancel_reservation(reservation_id: str) -> None: ...

    @changes("user_id")
    def send_certificate(user_id: str, amount: float) -> None: ...

    @guard.policy(["book_reservation", "update_reservation_passengers"])
    def five_passengers(passengers: list[Passenger]) -> bool:
        """A reservation has at most five passengers."""
        return len(passengers) <= 5

    @guard.policy("book_reservation")
    def payment_mix(payment_methods: list[Payment]) -> bool:
        """At most one certificate, one credit card and three gift cards."""
        most = {"certificate": 1, "credit_card": 1, "gift_card": 3}
        return all(sum(each.payment_id.startswith(kind) for each in payment_methods) <= most[kind] for kind in most)

    @guard.policy("update_reservation_flights")
    def no_certificate(payment_id: str) -> bool:
        """A change is paid by gift card or credit card."""
        return not payment_id.startswith("certificate")

    return guard

"""Other tables, as each main row could have seen them at its time."""

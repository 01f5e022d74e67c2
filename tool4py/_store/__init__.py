"""Where tickets and keys are kept: records and their states, the ledger, and its databases."""

version: 2

sources:
  - name: raw
    tables: [{name: accounts}, {name: deposits}, {name: ad_clicks}, {name: advisors}]

models:
  - name: accounts_history
    description: Every version of each account.
    data_tests: [scd2.sound]
    columns:
      - {name: advisor, description: The desk that serves the account.}

unit_tests:
  - name: a_deposit_gets_the_advisor_of_its_time
    model: deposits
    given:
      - input: source('raw', 'deposits')
        rows: [{account_code: A, made_at: "2025-01-10 12:00Z"}]
      - input: ref('accounts_history')
        rows: &versions
          - {account_code: A, advisor: old, status: active, _available_from: "2025-01-01 00:00Z", _available_until: "2025-04-01 01:00Z"}
          - {account_code: A, advisor: new, status: blocked, _available_from: "2025-04-01 01:00Z"}
    expect:
      rows: [{account_code: A, advisor: old}]

  - name: march_ends_in_sao_paulo
    model: accounts_by_month
    given:
      - input: ref('accounts_history')
        rows: *versions
    expect:
      rows: [{period_end: "2025-03-31", status: blocked}, {period_end: "2025-04-30", status: blocked}]

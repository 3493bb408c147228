snapshots:
  - name: advisors
    relation: source('raw', 'advisors')
    config:
      unique_key: advisor
      strategy: timestamp
      updated_at: updated_at
      hard_deletes: new_record
      meta: {scd2: true}   # the one line

name: brokerage
profile: brokerage
flags:
  send_anonymous_usage_stats: false

# What the analyst adds to the discovered variables `section`, `seconds` and `position`.

variables:
  kind: {path: $.event_id, type: categorical}  # a bid request is given this field too

dictionaries:
  topics:
    labels:
      - {label: sport, values: [sport]}

aggregates:
  sport_views:
    type: count
    variable: section
    dictionary: topics
    label: sport
    window: {type: sliding_time, size: 86400000, shift: 3600000}
  recent_seconds: {type: sum, variable: seconds, window: {type: sliding_count, size: 3, shift: 1}}
  clicked: {type: exists, event_type: click, window: {type: target}}

triggers:
  ad: {expression: "kind in ('shown', 'bid')"}

models:
  clicks:
    inputs: [sport_views, recent_seconds, position]
    triggers: [[ad]]
    target: {aggregate: clicked, length: 60000}
    value: 0.6   # what a click is worth
    used: false  # until it is trained

// Alarms, as the service gives them: {start, end, timestamp, score}.

// Those of a model and of its refits as one list, oldest first. A refit may find an alarm again in its history.
export function joinedAlarms(lists) {
  const joined = [];
  for (const alarm of lists.flat().toSorted((first, second) => first.start - second.start)) {
    const last = joined.at(-1);
    if (last && alarm.start <= last.end) {
      joined[joined.length - 1] = {
        ...last,
        end: Math.max(last.end, alarm.end),
        score: Math.max(last.score, alarm.score),
      };
    } else joined.push(alarm);
  }
  return joined;
}

// The ids of the series in which a panel's readings raised an alarm.
export const alarmedIn = (taken) => taken.items.filter((item) => item.anomalies.length).map((item) => item.id);

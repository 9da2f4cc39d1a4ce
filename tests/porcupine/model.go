package main

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/anishathalye/porcupine"
)

// A row maps the name of each column that exists to the numbers that it holds.
// Rows and their lists are never changed in place.
type row map[string][]uint64

type condition struct {
	Column string
	Equal  bool
	Value  []uint64 // Empty stands for an absent cell.
}

type request struct {
	Verb      string
	Columns   []string // What a get asks for.
	Condition *condition
	Delete    []string
	Put       []string
	Column    string // What an increment or append works on.
	Value     uint64
}

type call struct {
	Invoked  int64
	Returned *int64
	Request  request
	Outcome  string
	Cells    row
}

// execute returns the row after the request, and the answer that a correct server gives.
func execute(before row, asked request) (after row, outcome string, cells row) {
	if test := asked.Condition; test != nil {
		if slices.Equal(before[test.Column], test.Value) != test.Equal {
			return before, "condition failed", nil
		}
	}
	after, cells = maps.Clone(before), row{}
	switch asked.Verb {
	case "get":
		for _, column := range asked.Columns {
			if value, exists := before[column]; exists {
				cells[column] = value
			}
		}
	case "mutate":
		for _, column := range asked.Delete {
			delete(after, column)
		}
		for _, column := range asked.Put {
			after[column] = []uint64{asked.Value}
		}
	case "increment":
		sum := asked.Value
		for _, held := range before[asked.Column] {
			sum += held
		}
		after[asked.Column] = []uint64{sum}
		cells[asked.Column] = after[asked.Column]
	case "append":
		after[asked.Column] = append(slices.Clone(before[asked.Column]), asked.Value)
		cells[asked.Column] = after[asked.Column]
	default:
		panic(fmt.Sprintf("unknown verb %q", asked.Verb))
	}
	return after, "ok", cells
}

func sameCells(one, other row) bool {
	return maps.EqualFunc(one, other, slices.Equal[[]uint64])
}

var rowModel = porcupine.Model{
	Init: func() any { return row{} },
	Step: func(state, input, _ any) (bool, any) {
		recorded := input.(call)
		after, outcome, cells := execute(state.(row), recorded.Request)
		isRight := outcome == recorded.Outcome && sameCells(cells, recorded.Cells)
		return isRight || recorded.Outcome == "unknown", after
	},
	Equal: func(one, other any) bool { return sameCells(one.(row), other.(row)) },
	Hash: func(state any) (sum uint64) {
		for column, numbers := range state.(row) {
			hash := uint64(0)
			for _, letter := range column {
				hash = hash*31 + uint64(letter)
			}
			for _, number := range numbers {
				hash = (hash ^ number) * 0x9E3779B97F4A7C15
				hash ^= hash >> 32
			}
			sum += hash
		}
		return sum
	},
}

// operations leaves out the writes that were not applied. One of unknown outcome never returns,
// so it may take effect at any time, and to do so after all else is to have no effect.
func operations(calls []call) []porcupine.Operation {
	var history []porcupine.Operation
	for _, recorded := range calls {
		operation := porcupine.Operation{Input: recorded, Call: recorded.Invoked}
		switch recorded.Outcome {
		case "not applied":
			continue
		case "unknown":
			operation.Return = math.MaxInt64
		default:
			operation.Return = *recorded.Returned
		}
		history = append(history, operation)
	}
	return history
}

func describe(calls []call) string {
	var text strings.Builder
	for _, recorded := range calls {
		returned := ""
		if recorded.Returned != nil {
			returned = fmt.Sprint(*recorded.Returned)
		}
		fmt.Fprintf(&text, "  [%d..%s] %+v if %+v -> %s %v\n", recorded.Invoked, returned,
			recorded.Request, recorded.Request.Condition, recorded.Outcome, recorded.Cells)
	}
	return text.String()
}

// Package register takes the place of the list of all generators, of which the tests need none.
package register

"""A file for each kind of item: its input checks, its default trees and its ground distance."""
